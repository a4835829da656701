//! The command and its plans.

use std::process::{Command, Output};

use serde_json::json;

use crate::Built;

fn run(built: &Built, plan: &str) -> Output {
    std::fs::write(built.path("plan.json"), plan).unwrap();
    Command::new(env!("CARGO_BIN_EXE_lowr-gpusim")).arg("plan.json").current_dir(&built.folder).output().unwrap()
}

#[test]
fn each_launch_gets_a_line() {
    let code = "s_load_dwordx2 s[2:3], s[0:1], 0; s_waitcnt lgkmcnt(0); global_store_byte v0, v0, s[2:3]";
    let built = Built::from_assembly("gfx900", code);
    std::fs::write(built.path("in"), [9; 4]).unwrap();
    let launch = |kernel, items, argument| json!({"kernel": kernel, "groups": [2, 1, 1], "group_size": [items, 1, 1], "arguments": [argument]});
    let launches = [
        launch("absent", 1, json!({"buffer": "in"})),
        launch("k", 0, json!({"buffer": "in"})),
        launch("k", 1, json!({"bytes": "0102"})),
        launch("k", 1, json!({"bytes": "012"})),
        launch("k", 3, json!({"buffer": "in", "save": "out"})),
    ];
    let output = run(&built, &json!({"object": "k.o", "launches": launches}).to_string());
    let expected = "error: the metadata names no kernel absent
error: the kernel takes 1 to 256 work-items in a group, not 0
error: argument 0 takes 8 bytes, not 2
error: `012` is not hexadecimal bytes
ok 8
";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(std::fs::read(built.path("out")).unwrap(), [0, 1, 2, 9]);
}

#[test]
fn a_bad_plan_is_explained() {
    let built = Built::from_assembly("gfx600", "");
    let cases = [
        ("{", "plan.json"),
        ("{}", "needs an `object`"),
        (r#"{"object": "absent.o", "launches": []}"#, "cannot read absent.o"),
        (r#"{"object": "k.s", "launches": []}"#, "malformed code object"),
        (r#"{"object": "k.o", "launches": []}"#, "need the `assembly`"),
    ];
    for (plan, message) in cases {
        let output = run(&built, plan);
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{plan}: {output:?}");
        assert_eq!(output.status.code(), Some(1));
    }
}
