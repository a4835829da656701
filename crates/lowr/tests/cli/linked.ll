$shared = comdat any

@one = private unnamed_addr constant [4 x i8] c"one\00"
@two = private unnamed_addr constant [4 x i8] c"two\00"
@relative = dso_local constant [2 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @one to i64), i64 ptrtoint (ptr @relative to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr @two to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]
@tail = constant ptr getelementptr (i8, ptr @two, i64 1)
@thread_seven = thread_local global i32 7
@thread_zero = thread_local global i32 0
@pair = internal global [2 x i32] [i32 10, i32 20]
@second_of_pair = hidden alias i32, ptr getelementptr (i32, ptr @pair, i64 1)
@overridden = weak global i32 2
@shared = linkonce_odr global i32 5, comdat
@optional = extern_weak global i32
@missing = global ptr @optional

declare void @first()
declare void @second()
declare void @last()
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @second, ptr null }, { i32, ptr, ptr } { i32 200, ptr @first, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @last, ptr null }]
