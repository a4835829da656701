//! What the stages must make of small functions.

use lowr_codegen::Tuning;
use lowr_ir::Type;
use lowr_testing::Program;

/// `counts` tells how often some pieces of text occur in the result.
#[track_caller]
fn expect_with(tuning: &Tuning, source: &str, counts: &[(&str, usize)]) {
    let mut program = Program::read(source).unwrap();
    super::optimize(&mut program, tuning, &super::STAGES, |_, _| {});
    program.functions.iter().for_each(|function| lowr_ir::verify(function).unwrap());
    let listing = super::listing(&program);
    for &(text, count) in counts {
        assert_eq!(listing.matches(text).count(), count, "`{text}` in\n{listing}");
    }
}

#[track_caller]
fn expect(source: &str, counts: &[(&str, usize)]) {
    expect_with(&Tuning::rich(Type::I64), source, counts);
}

/// A loop over `%i` from 0 to the 32-bit `%count`.
fn counted(body: &str) -> String {
    format!(
        "define void @f(ptr %p, ptr %q, i32 %count, i64 %x) {{
        entry:
          %n = zext i32 %count to i64
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          {body}
          %next = add i64 %i, 1
          %done = icmp eq i64 %next, %n
          br i1 %done, label %exit, label %loop
        exit:
          ret void
        }}"
    )
}

#[test]
fn slots_become_parameters() {
    let source = "define i32 @f(i1 %c, i32 %x) {
        %s = alloca i32
        store i32 1, ptr %s
        br i1 %c, label %set, label %end
      set:
        store i32 %x, ptr %s
        br label %end
      end:
        %v = load i32, ptr %s
        ret i32 %v
      }";
    expect(source, &[("load", 0), ("store", 0)]);
}

#[test]
fn known_bits_drop_masks() {
    let source = "define i32 @f(i8 %x) {
        %wide = zext i8 %x to i32
        %masked = and i32 %wide, 511
        ret i32 %masked
      }";
    expect(source, &[("and", 0)]);
}

#[test]
fn bytes_join_into_one_load() {
    let source = "define i32 @f(ptr %p) {
        %q = getelementptr i8, ptr %p, i64 1
        %a = load i8, ptr %p
        %b = load i8, ptr %q
        %high = zext i8 %a to i32
        %low = zext i8 %b to i32
        %shifted = shl i32 %high, 8
        %v = or i32 %shifted, %low
        ret i32 %v
      }";
    expect(source, &[("load", 1), ("bswap", 1)]);
    expect_with(&Tuning::plain(Type::I64), source, &[("load", 2)]);
}

#[test]
fn copies_join_unless_they_may_overlap() {
    let copy = |[first, second]: [&str; 2]| {
        format!(
            "define void @f(ptr %p, ptr %q) {{
              %p4 = getelementptr i8, ptr %p, i64 4
              %q4 = getelementptr i8, ptr %q, i64 4
              %a = load i32, ptr %p
              {first}
              {second}
              store i32 %b, ptr %q4
              ret void
            }}"
        )
    };
    let (load, store) = ("%b = load i32, ptr %p4", "store i32 %a, ptr %q");
    expect(&copy([load, store]), &[("load", 1), ("store", 1)]);
    expect(&copy([store, load]), &[("load", 2), ("store", 2)]);
}

#[test]
fn short_comparisons_of_memory_need_no_call() {
    let source = "declare i32 @memcmp(ptr, ptr, i64)
      define i1 @f(ptr %p, ptr %q) {
        %order = call i32 @memcmp(ptr %p, ptr %q, i64 7)
        %same = icmp eq i32 %order, 0
        ret i1 %same
      }";
    expect(source, &[("call", 0), ("load", 4)]);
}

#[test]
fn square_roots_call_only_to_set_errno() {
    let source = "declare double @sqrt(double)
      define double @f(double %x) {
        %root = call double @sqrt(double %x)
        ret double %root
      }";
    expect(source, &[("= sqrt", 1), ("call", 1), ("fcmp olt", 1)]);
}

#[test]
fn tail_calls_get_their_own_return() {
    let source = "declare i32 @g()
      define i32 @f(i1 %c) {
      entry:
        br i1 %c, label %call, label %end
      call:
        %r = tail call i32 @g()
        br label %end
      end:
        %v = phi i32 [0, %entry], [%r, %call]
        ret i32 %v
      }";
    expect(source, &[("return", 2)]);
}

#[test]
fn a_stride_replaces_the_product_and_the_counter() {
    let source = counted("%at = getelementptr [56 x i8], ptr %p, i64 %i\n store i32 0, ptr %at");
    expect(&source, &[(", i64 56", 2), (", i64 1\n", 0)]);
}

#[test]
fn indices_stay_where_addresses_can_scale_them() {
    let source = counted(
        "%from = getelementptr i32, ptr %p, i64 %i
         %to = getelementptr i64, ptr %q, i64 %i
         %v = load i32, ptr %from
         store i32 %v, ptr %to",
    );
    expect(&source, &[(", i64 1\n", 1), (", i64 4\n", 0)]);
    expect_with(&Tuning::plain(Type::I64), &source, &[(", i64 1\n", 0), (", i64 4\n", 1), (", i64 8\n", 1)]);
}

#[test]
fn invariants_leave_loops() {
    let source = counted("%square = mul i64 %x, %x\n store volatile i64 %square, ptr %p");
    expect(&source, &[("mul %3, %3\n  jump", 1)]);
}

#[test]
fn values_sink_to_the_branch_that_needs_them() {
    let source = "define i32 @f(i1 %c, ptr %p, i32 %x) {
        %v = load i32, ptr %p
        %product = mul i32 %v, %x
        br i1 %c, label %use, label %skip
      use:
        ret i32 %product
      skip:
        ret i32 0
      }";
    expect(source, &[("i32):\n  branch", 1)]);
}
