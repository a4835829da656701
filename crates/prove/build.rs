fn main() {
    lowr_rules::build(&["tests/planted.rules"]);
}
