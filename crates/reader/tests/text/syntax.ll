; Unusual and older syntax. Each function without parameters gives true. } "
source_filename = "syntax.c" target triple = "x86_64-unknown-linux-gnu"
module asm "# one
# two"

%outer = type { i8, %inner, %outer* }
%inner = type <{ i8, i32 }>
@"odd \22name\22" = global %outer { i8 1, %inner <{ i8 2, i32 3 }>, %outer* @"odd \22name\22" }, comdat($group), align 8 #1
$group = comdat any
@0 = private constant [7 x i8] c"};\\\00\41/*"
@last = alias i8, getelementptr ([7 x i8], [7 x i8]* @0, i64 0, i64 6)
@targets = constant [2 x ptr] [ptr blockaddress(@computed_goto, %"a b"), ptr blockaddress(@computed_goto, %7)]

define i1 @one_line() { %x = icmp samesign ult i8 1, 2 /* } */ ret i1 %x } define internal fastcc i32 @"1"(i32, i32 %1) #0 {
  add nuw i32 %0, %1
  ret i32 %3
}

define i1 @numbering() {
  %4000000000 = tail call fastcc noundef range(i32 0, 9) i32 @"1"(i32 noundef 2, i32 3) nounwind "key"="value", !prof !{!"branch_weights", i32 1}
  icmp eq i32 %4000000000, 5
  ret i1 %4000000001
}

define i1 @typed_pointers() {
  %field = getelementptr inbounds %outer, %outer* @"odd \22name\22", i32 0, i32 1, i32 1
  %bytes = bitcast i32* %field to i8*
  %three = load i8, i8* %bytes, align 1
  %star = load volatile i8, i8* @last
  %sum = add i8 %three, %star
  %r = icmp eq i8 %sum, 45
  ret i1 %r
}

define i1 @uses_before_definitions() {
entry:
  br label %-first.$
loop:
  %i = phi i32 [0, %-first.$], [%next, %loop], !annotation !2
  %step = extractvalue {i32, i1} %pair, 0
  %next = add i32 %i, %step
  switch i32 %next, label %loop [ i32 6, label %exit i32 7, label %exit ], !prof !1
exit:
  %r = icmp eq i32 %next, 6
  ret i1 %r
-first.$:
  %pair = insertvalue {i32, i1} undef, i32 2, 0
  br label %loop
  uselistorder i32 %next, { 1, 0, 2 }
}

define i1 @computed_goto() {
  %target = load ptr, ptr getelementptr inbounds nuw (i8, ptr @targets, i64 8)
  indirectbr ptr %target, [label %"a b", label %7]
"a b":
  ret i1 false
7:
  ret i1 true
}

define i1 @wide_integers() {
  %a = add i128 -170141183460469231731687303715884105728, u0x7FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF
  %b = sub i128 %a, -18446744073709551617
  %c = icmp eq i128 %b, 18446744073709551616
  %d = icmp eq i64 18446744073709551615, s0xF
  %r = and i1 %c, %d
  ret i1 %r
}

define i1 @floats() {
  %half = fpext half 0xHC100 to double
  %brain = fpext bfloat -2.5 to double
  %extended = fptrunc x86_fp80 0xKC000A000000000000000 to double
  %quad = fptrunc fp128 0xL0000000000000000C000400000000000 to double
  %1 = fadd fast double %half, %brain
  %2 = fadd nnan ninf double %extended, %quad
  %3 = fadd double %1, %2
  %4 = fcmp oeq double %3, -1.e+1
  %signaling = bitcast float 0x7FF4000000000000 to i32
  %5 = icmp eq i32 %signaling, u0x7FA00000
  %r = and i1 %4, %5
  ret i1 %r
}

define i1 @atomics() {
  %slot = alloca i32, i8 2, align 8
  store atomic i32 1, ptr %slot syncscope("singlethread") release, align 4
  atomicrmw volatile add ptr %slot, i32 2 syncscope("agent") seq_cst
  fence acquire
  %pair = cmpxchg ptr %slot, i32 3, i32 4 acq_rel monotonic, align 4
  %r = extractvalue {i32, i1} %pair, 1
  ret i1 %r
}

attributes #0 = { nounwind memory(read, argmem: none) uwtable(sync) alignstack=32 "target-cpu"="x86-64-v2" }
attributes #1 = { "bss-section"=".b" }
!llvm.module.flags = !{!0}
!llvm.ident = !{!2}
!0 = !{i32 7, !"PIE Level", i32 2}
!1 = !{!"branch_weights", !"expected", i32 90, i32 4, i32 6}
!2 = distinct !{!"a compiler"}
