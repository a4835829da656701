source_filename = "folder/data.c"
target triple = "x86_64-unknown-linux-gnu"

$shared = comdat any
$kept = comdat nodeduplicate
$shared_string = comdat any
$signature = comdat any

@zero = global i32 0
@huge = global [1099511627776 x i8] zeroinitializer, align 4096
@empty = constant {} zeroinitializer, align 8
@local = internal global [3 x i32] [i32 1, i32 2, i32 0], align 4
@private = private global i32 5
@0 = global i16 1
@1 = private global i16 2
@constant_zero = constant i32 0
@common = common global i32 0
@empty_common = common hidden global {} zeroinitializer, align 8
@weak = weak protected global i8 1
@elsewhere = available_externally global i8 1
@"a \22name\22\5C, \0A\FF@" = global ptr @"1st", section "odd"
@"1st" = global i8 1
@"\01exact" = global i8 1

@string = private unnamed_addr constant [3 x i8] c"ab\00"
@empty_string = private unnamed_addr constant [1 x i8] zeroinitializer
@wide_string = unnamed_addr constant [2 x i16] [i16 256, i16 0], align 4
@not_a_string = unnamed_addr constant [5 x i8] c"a\00\22\5C\00"
@shared_string = linkonce_odr unnamed_addr constant [3 x i8] c"ab\00", comdat
@mergeable = internal unnamed_addr constant i64 5
@addressed = internal local_unnamed_addr constant i64 5

@shared = linkonce_odr global ptr @zero, comdat
@member = linkonce_odr global i32 0, comdat($signature)
@kept = global i32 1, comdat

@pointers = constant [10 x ptr] [ptr @zero, ptr @local, ptr @private, ptr @1, ptr @string,
  ptr getelementptr (i8, ptr @string, i64 1), ptr getelementptr (i8, ptr @hidden, i64 -3), ptr @optional,
  ptr @elsewhere, ptr @common], align 8
@table = dso_local unnamed_addr constant [3 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @string to i64), i64 ptrtoint (ptr @table to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr @empty_string to i64), i64 ptrtoint (ptr @table to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @function to i64), i64 ptrtoint (ptr @table to i64)) to i32)]
@far = dso_local constant i64 sub (i64 ptrtoint (ptr @zero to i64), i64 ptrtoint (ptr @far to i64))
@folded = global i64 sub (i64 ptrtoint (ptr @folded to i64), i64 ptrtoint (ptr @named_plain to i64)), section "named"

@thread_zero = thread_local global i32 0
@thread_one = thread_local constant i32 1

@named_plain = global i32 0, section "named"
@named_constant = constant i32 0, section "named"
@named_kept = global i32 1, section "named"
@named_zero = global i32 0, section ".bss.named"
@named_string = unnamed_addr constant [2 x i8] c"a\00", section "my strings"
@note = constant i32 1, section ".note.named"
@early = global ptr @function, section ".init_array.3"
@information = constant i32 1, section "llvm.metadata"
@used = internal global i32 1
@compiler_used = internal global i32 1

@optional = extern_weak global i32
@hidden = external hidden global i32
@unreferenced = external global i32
declare void @function()
declare void @other()

@alias = alias i32, ptr @local
@private_alias = weak alias i8, ptr getelementptr (i8, ptr @private, i32 1)
@thread_alias = thread_local alias i32, ptr @thread_one

@llvm.used = appending global [2 x ptr] [ptr @used, ptr @named_kept], section "llvm.metadata"
@llvm.compiler.used = appending global [1 x ptr] [ptr @compiler_used], section "llvm.metadata"
@llvm.global_ctors = appending global [5 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @function, ptr null }, { i32, ptr, ptr } { i32 5, ptr @other, ptr null },
  { i32, ptr, ptr } { i32 65535, ptr @other, ptr null }, { i32, ptr, ptr } { i32 65535, ptr @other, ptr @shared },
  { i32, ptr, ptr } { i32 65535, ptr @other, ptr @elsewhere }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 101, ptr @other, ptr null }]

module asm "  # only a comment"

!llvm.ident = !{!0}
!0 = !{!"a producer"}
