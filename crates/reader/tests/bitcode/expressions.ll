; Constant expressions that later versions of LLVM dropped.
@a = extern_weak global i8
@b = extern_weak global i8

define i32 @picked() {
  ret i32 select (i1 icmp ult (ptr @a, ptr @b), i32 1, i32 2)
}

define i128 @widened() {
  ret i128 zext (i64 lshr (i64 ptrtoint (ptr @a to i64), i64 3) to i128)
}

define double @negated() {
  ret double fneg (double sitofp (i64 ptrtoint (ptr @a to i64) to double))
}

define i32 @lane() {
  ret i32 extractelement (<2 x i32> insertelement (<2 x i32> <i32 1, i32 2>, i32 3, i64 ptrtoint (ptr @a to i64)), i64 ptrtoint (ptr @b to i64))
}
