fn main() {
    lowr_rules::build(&["src/combine/simplify.rules"]);
}
