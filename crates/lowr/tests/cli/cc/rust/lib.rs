#[test]
fn a_dependency_and_a_build_script_work() {
    assert_eq!(format!("{:?}", helper::count_words(env!("WORDS"))), r#"{"a": 2, "b": 1}"#);
    assert_eq!((helper::CALLS.get(), std::thread::spawn(|| helper::CALLS.get()).join().unwrap()), (1, 0));
}

#[test]
#[should_panic(expected = "no entry found")]
fn panics_unwind() {
    std::hint::black_box(helper::count_words("a")["b"]);
}
