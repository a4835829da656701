//! Compiles a function that calls back into Rust, and runs it: `cargo run --example jit`.

#![expect(unsafe_code, reason = "calling generated code has no safe form")]

const MODULE: &str = "
declare i64 @square(i64)

define i64 @sum_of_squares(i64 %a, i64 %b) {
  %aa = call i64 @square(i64 %a)
  %bb = call i64 @square(i64 %b)
  %sum = add i64 %aa, %bb
  ret i64 %sum
}";

extern "C" fn square(x: i64) -> i64 {
    x * x
}

fn main() -> Result<(), lowr::Error> {
    let options = lowr::Options { cpu: Some("native".into()), ..Default::default() };
    let symbols = |name: &str| (name == "square").then_some(square as *const _);
    // SAFETY: the module has no constructors, and `square` is what it declares.
    let jit = unsafe { lowr::Jit::with_symbols(MODULE.as_bytes(), &options, symbols) }?;
    // SAFETY: this is the function's type.
    let sum_of_squares = unsafe { jit.function::<extern "C" fn(i64, i64) -> i64>("sum_of_squares") };
    let sum = sum_of_squares.expect("the module defines it")(3, 4);
    assert_eq!(sum, 25);
    println!("3² + 4² = {sum}");
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
