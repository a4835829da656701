//! Random switches on a byte, each run on every value.

use fastrand::Rng;

#[test]
fn random_switches_keep_their_meaning() {
    for seed in super::seeds(40) {
        let mut rng = Rng::with_seed(seed);
        let (start, spread, targets) = (rng.u8(..), [4, 12, 70, 255][rng.usize(..4)], rng.u8(1..5));
        let count = [2, 3, 5, 30][rng.usize(..4)];
        let mut keys: Vec<u8> = (0..count).map(|_| start.wrapping_add(rng.u8(..=spread))).collect();
        keys.sort_unstable();
        keys.dedup();
        let cases: String = keys.iter().map(|key| format!("i8 {key}, label %t{} ", rng.u8(..targets))).collect();
        let arms: String = (0..targets).map(|arm| format!("t{arm}:\n br label %join\n")).collect();
        let results: String = (0..targets).map(|arm| format!(", [{arm}, %t{arm}]")).collect();
        let source = format!(
            "define void @f0(ptr %in, ptr %out) {{
            entry:
              br label %loop
            loop:
              %i = phi i64 [0, %entry], [%next, %join]
              %key = trunc i64 %i to i8
              switch i8 %key, label %join [{cases}]
            {arms}
            join:
              %taken = phi i8 [9, %loop]{results}
              %at = getelementptr i8, ptr %out, i64 %i
              store i8 %taken, ptr %at
              %next = add i64 %i, 1
              %done = icmp eq i64 %next, 256
              br i1 %done, label %exit, label %loop
            exit:
              ret void
            }}"
        );
        assert!(super::keeps_meaning(&source, seed), "seed {seed} is undefined");
    }
}
