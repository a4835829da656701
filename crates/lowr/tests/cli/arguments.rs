//! The spellings and defaults of llc's command line.

use crate::{DATA, Folder, assert_has};

#[test]
fn options_take_one_dash_or_two_and_an_equals_sign_or_a_space() {
    let folder = Folder::with(DATA);
    let expected = folder.run("lowr -data-sections in.ll -o -");
    assert_has(&expected, ".data.answer");
    for flags in [
        "--data-sections=true",
        "-data-sections=false -data-sections=1",
        "-data-sections -O0 -O=1 --O3 -O 2 -j4 -j 1 --j=2",
        "-data-sections -filetype asm --filetype=asm -o unused",
        "-data-sections -mattr -avx -mattr=+sse4.2,-bmi --mattr=popcnt -mattr= -mcpu native",
        "-data-sections -mtriple x86_64-- -march=x86-64 -code-model small -relocation-model=static -target-abi=",
        "-data-sections -frame-pointer=all -function-sections -verify-machineinstrs -print-after=read,emit",
    ] {
        assert_eq!(folder.run(&format!("lowr {flags} in.ll --o=- 2>&1")), expected, "{flags}");
    }
    assert_eq!(folder.run("lowr -data-sections=false in.ll -o -"), folder.run("lowr < in.ll"));
}

#[test]
fn default_output_names_are_those_of_llc() {
    for (input, flags) in
        [("a.ll", ""), ("a.b.bc", "-filetype=obj"), ("a.x", ""), ("a", "-filetype=obj"), ("a.ll", "-filetype=null")]
    {
        let names = |compiler| {
            let folder = Folder::with(DATA);
            folder.run(&format!("mv in.ll {input} && {compiler} {flags} {input}"));
            folder.names()
        };
        assert_eq!(names("lowr"), names("llc-22"));
    }
}

#[test]
fn names_may_look_like_options() {
    let folder = Folder::with(DATA);
    folder.run("mv in.ll ./-in.ll && lowr -o -out -- -in.ll");
    assert_eq!(folder.names(), ["-in.ll", "-out"]);
}

#[test]
fn help_needs_no_input() {
    let folder = Folder::with(DATA);
    assert_has(&folder.run("lowr -help"), "--filetype");
    assert!(folder.run("lowr --help").lines().count() < 32);
    assert_has(&folder.run("lowr -help-hidden"), "--print-after");
    assert_has(&folder.run("lowr -version"), env!("CARGO_PKG_VERSION"));
    assert_has(&folder.run("lowr -mcpu=help"), "\n  x86-64-v3\n");
    assert_has(&folder.run("lowr -mattr=help"), "\n  avx2\n");
}

#[test]
fn an_unknown_processor_or_feature_is_a_warning_with_a_suggestion() {
    let warnings = Folder::with(DATA).run("lowr -mcpu=haswel -mattr=+popcont,+nothing-like-it in.ll 2>&1");
    let expected = "\
lowr: warning: 'haswel' is not a recognized processor for this target (ignoring processor); did you mean 'haswell'?
lowr: warning: '+popcont' is not a recognized feature for this target (ignoring feature); did you mean 'popcnt'?
lowr: warning: '+nothing-like-it' is not a recognized feature for this target (ignoring feature)
";
    assert_eq!(warnings, expected);
}

#[test]
fn stage_times_go_to_standard_error() {
    let table = Folder::with(DATA).run("lowr -time-passes in.ll 2>&1 >/dev/null");
    ["\nread ", "\nallocate ", "\nwrite ", "\ntotal "].iter().for_each(|row| assert_has(&table, row));
}

#[test]
fn an_explanation_names_the_rules_and_shows_the_result() {
    let folder = Folder::with(DATA);
    let text = folder.run("lowr -explain 'mul i65' -mtriple=x86_64-linux");
    for part in ["mul i65: widen scalar to 128 bits", "narrow scalar to 64 bits", "src/legal/scalar.rs:", "= umulh"] {
        assert_has(&text, part);
    }
    assert_has(&folder.run("lowr -explain 'ctpop i32' -mcpu=x86-64-v2"), "ctpop i32: legal");
    assert_has(&folder.run("lowr -explain 'ctpop i32'"), "lower_int.rules:");
    assert_has(&folder.run("lowr -explain 'zext <4 x i8> to <4 x i32>'"), "zext v4i32 v4i8");
    assert_has(&folder.fail("lowr -explain 'mull i65'"), "unknown operation `mull`");
    assert_has(&folder.fail("lowr -explain 'fadd i32'"), "does not take such operands");
}

#[test]
fn bash_completes_options_and_their_values() {
    let folder = Folder::with(DATA);
    let complete = |before: &str, word: &str| {
        let script = format!(
            "COMP_WORDS=(lowr {before} {word}); COMP_CWORD=2; _lowr lowr {word} {before}; echo ${{COMPREPLY[@]}}"
        );
        folder.run(&format!("lowr -completions=bash > lowr.bash && bash -c '. ./lowr.bash; {script}'"))
    };
    assert_eq!(complete("in.ll", "--reloc"), "--relocation-model\n");
    assert_eq!(complete("--filetype", "o"), "obj\n");
    assert_has(&folder.run("lowr -completions zsh"), "#compdef lowr");
}

#[test]
fn the_manual_tells_the_truth_about_the_options_of_llc() {
    let (folder, manual) = (Folder::with("define void @f() { ret void }"), include_str!("../../../../docs/command.md"));
    let (plain, mut count) = (folder.run("lowr < in.ll"), 0);
    for row in
        manual.split_once("## llc's options").unwrap().1.lines().skip_while(|line| !line.starts_with("|---")).skip(1)
    {
        let [_, status, flags, _] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else { break };
        for flag in flags.split('`').skip(1).step_by(2) {
            assert!(
                !String::from_utf8_lossy(&folder.attempt(&format!("llc-22 {flag} < in.ll")).stderr)
                    .contains("command line argument"),
                "{flag}"
            );
            let line = format!("lowr {flag} < in.ll");
            match status {
                "Works" => _ = folder.run(&line),
                "Has no effect" => assert_eq!(folder.run(&line), plain),
                "Is an error" => assert_has(&folder.fail(&line), "lowr: error: "),
                _ => panic!("{row}"),
            }
            count += 1;
        }
    }
    assert!(count > 40);
    for option in folder.run("lowr -help-hidden").split_whitespace().filter_map(|word| word.strip_prefix("--")) {
        assert!([" `-", " `--"].iter().any(|start| manual.contains(&format!("{start}{option}"))), "{option}");
    }
}
