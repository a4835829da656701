fn main() {
    lowr_rules::build(&[
        "src/combine/simplify.rules",
        "src/legalize/legalize_fold.rules",
        "src/legalize/scalar/lower_float.rules",
        "src/legalize/scalar/lower_int.rules",
        "src/legalize/scalar/widen.rules",
    ]);
}
