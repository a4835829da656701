//! The generator keeps its promises, the interpreter agrees with llc's code, and a fault is found and shrunk.

use lowr_testing::{Compiler, Features, Outputs, PROFILES, Profile, Symptom, generate, run_native, shrink};

#[test]
fn the_interpreter_agrees_with_llc_on_every_profile() {
    let llc = Compiler::new("llc-22", "-O1");
    for (seed, (name, features)) in (0..).zip(PROFILES) {
        let text = generate(seed, &Profile { functions: 2, ..Profile::new(features - Features::BEYOND_LLC) });
        let outcome = Outputs::expected(&text, seed).and_then(|expected| llc.check(&text, seed, &expected));
        assert_eq!(outcome, Ok(()), "{name}");
    }
}

#[test]
fn any_mix_of_features_is_fully_defined() {
    let mut rng = fastrand::Rng::with_seed(4);
    for seed in 0..20 {
        let profile = Profile { functions: 2, ..Profile::new(Features::from_bits_truncate(rng.u32(..))) };
        assert_eq!(Outputs::expected(&generate(seed, &profile), seed).err(), None, "seed {seed} of {profile:?}");
    }
}

#[test]
fn a_wrong_instruction_is_noticed_and_shrunk() {
    let profile = Profile { features: Features::CONTROL | Features::CALLS, functions: 1, statements: 20 };
    let text = generate(5, &profile);
    assert_eq!(text, generate(5, &profile));
    let is_miscompiled = |text: &str| {
        let Ok(right) = Outputs::expected(text, 5) else { return false };
        Outputs::expected(&text.replace("= xor", "= or"), 5).is_ok_and(|wrong| wrong != right)
    };
    let small = shrink(&text, 1000, is_miscompiled);
    let instructions = small.lines().filter(|line| line.starts_with("  ") && !line.starts_with("  br label"));
    assert!(is_miscompiled(&small) && instructions.count() < 20, "{small}");
}

#[test]
fn each_symptom_is_told_apart() {
    let module = |body: &str| format!("define void @f3(ptr %in, ptr %out) {{\n{body}\nret void\n}}");
    let expected = Outputs::expected(&module(""), 0).unwrap();
    let llc = Compiler::new("llc-22", "-filetype=asm -no-integrated-as");
    let symptom = |body| llc.check(&module(body), 0, &expected).err().map(|failure| failure.symptom);
    assert_eq!(symptom(""), None);
    assert_eq!(symptom("oops"), Some(Symptom::NotCompiled));
    assert_eq!(symptom("call void asm sideeffect \"oops\", \"\"()"), Some(Symptom::NotAssembled));
    assert_eq!(symptom("store i64 77, ptr %out"), Some(Symptom::WrongResult));
    for (assembly, complaint) in [("ud2", "signal 4"), ("incq %r13", "callee-saved"), ("fld1", "x87")] {
        let object = llc.compile(&module(&format!("call void asm sideeffect \"{assembly}\", \"\"()"))).unwrap();
        let message = run_native(&object, 0).unwrap_err();
        assert!(message.contains(complaint) && message.contains("@f3"), "{message}");
    }
}
