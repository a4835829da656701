; What every supported version of LLVM can write.
source_filename = "common.c"
target triple = "x86_64-unknown-linux-gnu"

module asm ".globl marker"

%pair = type { i8, i64 }
%packed = type <{ i8, i32, [2 x %pair] }>
%unknown = type opaque

$group = comdat any
$lone = comdat nodeduplicate

declare i32 @printf(ptr, ...) nounwind

@text = private unnamed_addr constant [6 x i8] c"hello\00", align 1
@raw = internal constant [3 x i8] c"\FF\00\01", section ".rodata.raw"
@halves = hidden global [3 x i16] [i16 1, i16 -2, i16 3]
@words = protected local_unnamed_addr global [2 x i32] [i32 -1, i32 7], align 64
@doubles = weak_odr global [2 x double] [double 1.5, double -0.0], comdat($group)
@floats = linkonce_odr global { half, bfloat, float, x86_fp80, fp128 } { half 0xH3C01, bfloat 0xR4049, float 0.25, x86_fp80 0xKC000C90FDAA22168C235, fp128 0xL123456789ABCDEF04000921FB54442D1 }, comdat($lone)
@wide = weak global { i64, i128, i200 } { i64 -9223372036854775808, i128 -18446744073709551617, i200 1606938044258990275541962092341162602522202993782792835301 }
@lanes = linkonce global { <4 x i1>, <2 x ptr>, <3 x i32> } { <4 x i1> <i1 true, i1 false, i1 true, i1 true>, <2 x ptr> <ptr @text, ptr null>, <3 x i32> <i32 1, i32 undef, i32 3> }
@nested = dso_local global %packed <{ i8 1, i32 2, [2 x %pair] [%pair { i8 3, i64 4 }, %pair zeroinitializer] }>
@inner = global ptr getelementptr inbounds (%packed, ptr @nested, i64 0, i32 2, i64 1, i32 1)
@relative = constant i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @printf to i64), i64 ptrtoint (ptr @relative to i64)) to i32)
@unchecked = constant ptr no_cfi @integers
@targets = internal constant [2 x ptr] [ptr blockaddress(@dispatch, %first), ptr blockaddress(@dispatch, %second)]
@shared = common global i32 0
@missing = extern_weak global %unknown
@copied = available_externally global i8 5
@far = addrspace(256) global i32 1
@general = external thread_local global i32
@local = internal thread_local(localdynamic) global i32 1
@initial = thread_local(initialexec) global i32 2
@exec = thread_local(localexec) global i32 3
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 9, ptr @stop, ptr null }]

@second_word = weak hidden alias i32, getelementptr (i32, ptr @words, i64 1)
@chosen = ifunc void (), ptr @choose

declare fastcc void @convey(ptr sret(%pair), ptr byval(%packed) align 16, i16 zeroext, i32 inreg) cold
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.assume(i1)
declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)
declare i1 @llvm.experimental.constrained.fcmp.f64(double, double, metadata, metadata)

define ptr @choose() readnone section ".text.choose" align 32 {
  ret ptr @stop
}

define internal void @stop() noreturn optsize uwtable alignstack(32) "frame-pointer"="all" "flag" {
  unreachable
}

define i1 @integers(i32 %a, i32 %b) comdat($group) {
  %add = add nuw i32 %a, %b
  %sub = sub nsw i32 %add, -1
  %mul = mul nuw nsw i32 %sub, %a
  %udiv = udiv exact i32 %mul, %b
  %sdiv = sdiv i32 %udiv, 3
  %urem = urem i32 %sdiv, %a
  %srem = srem i32 %urem, %b
  %shl = shl nsw i32 %srem, 2
  %lshr = lshr i32 %shl, %a
  %ashr = ashr exact i32 %lshr, 1
  %and = and i32 %ashr, 255
  %or = or i32 %and, %b
  %xor = xor i32 %or, undef
  %narrow = trunc i32 %xor to i7
  %unsigned = zext i7 %narrow to i64
  %signed = sext i64 %unsigned to i128
  %frozen = freeze i128 %signed
  %less = icmp sle i128 %frozen, -170141183460469231731687303715884105728
  ret i1 %less
}

define i64 @reals(double %a, double %b) {
  %add = fadd fast double %a, %b
  %sub = fsub reassoc double %add, 1.0
  %mul = fmul nnan ninf double %sub, %a
  %div = fdiv nsz arcp double %mul, %b
  %rem = frem contract afn double %div, %a
  %neg = fneg nnan double %rem
  %test = fcmp ninf ult double %neg, %b
  %pick = select nsz i1 %test, double %neg, double %a, !prof !3
  %single = fptrunc double %pick to float
  %long = fpext float %single to x86_fp80
  %signed = fptosi x86_fp80 %long to i32
  %back = uitofp i32 %signed to half
  %unsigned = fptoui half %back to i16
  %again = sitofp i16 %unsigned to double
  %bits = bitcast double %again to i64
  ret i64 %bits
}

define i1 @strict(double %a, double %b) strictfp {
  %test = call i1 @llvm.experimental.constrained.fcmp.f64(double %a, double %b, metadata !"oge", metadata !"fpexcept.strict") strictfp
  ret i1 %test
}

define <2 x ptr> @vectors(<4 x i32> %a, i32 %index, ptr %base) {
  %lane = extractelement <4 x i32> %a, i32 %index
  %with = insertelement <4 x i32> <i32 1, i32 2, i32 3, i32 4>, i32 %lane, i64 2
  %mask = icmp ugt <4 x i32> %with, zeroinitializer
  %blend = select <4 x i1> %mask, <4 x i32> %a, <4 x i32> %with
  %two = shufflevector <4 x i32> %blend, <4 x i32> %a, <2 x i32> <i32 7, i32 undef>
  %addresses = getelementptr i16, ptr %base, <2 x i32> %two
  ret <2 x ptr> %addresses
}

define %pair @memory(ptr %p, i64 %count) {
  %fixed = alloca %packed, align 65536
  %dynamic = alloca i32, i64 %count, align 4
  %member = getelementptr inbounds %packed, ptr %fixed, i64 0, i32 2, i64 %count
  %whole = load %pair, ptr %member, align 1
  %field = getelementptr inbounds %pair, ptr %p, i64 1, i32 1
  %number = load volatile i64, ptr %field, align 8
  %steady = load i8, ptr @text, align 1, !invariant.load !2
  store i8 %steady, ptr %dynamic, align 1, !nontemporal !4
  %made = inttoptr i64 %number to ptr
  %segment = addrspacecast ptr %made to ptr addrspace(256)
  store volatile %pair %whole, ptr addrspace(256) %segment, align 8
  %old = extractvalue %pair %whole, 1
  store i64 %old, ptr getelementptr (i8, ptr @words, i64 4), align 4
  %address = ptrtoint ptr %p to i64
  %new = insertvalue %pair { i8 1, i64 poison }, i64 %address, 1
  ret %pair %new
}

define i1 @atomics(ptr %p, float %f) {
  %loaded = load atomic i32, ptr %p acquire, align 4
  store atomic volatile i32 %loaded, ptr %p syncscope("singlethread") release, align 8
  fence syncscope("agent") seq_cst
  %nand = atomicrmw volatile nand ptr %p, i32 %loaded acq_rel, align 4
  %max = atomicrmw fmax ptr %p, float %f monotonic, align 4
  %swapped = cmpxchg weak ptr %p, i32 %nand, i32 5 release acquire, align 16
  %done = extractvalue { i32, i1 } %swapped, 1
  ret i1 %done
}

define i32 @calls(ptr %p, ptr %callee) {
  %printed = call i32 (ptr, ...) @printf(ptr @text, double 2.0, i8 signext 1)
  notail call fastcc void @convey(ptr sret(%pair) %p, ptr byval(%packed) align 16 @nested, i16 zeroext 1, i32 inreg %printed)
  %indirect = tail call nnan float %callee(%pair zeroinitializer) noreturn
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %p, ptr align 2 @text, i64 6, i1 false)
  call void @llvm.assume(i1 true) ["align"(ptr %p, i64 8)]
  %sum = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %printed, i32 1)
  %copy = call i32 asm sideeffect inteldialect "mov $0, $1", "=&r,*m,~{flags}"(ptr elementtype(i32) %p)
  %argument = va_arg ptr %p, i64
  %result = musttail call i32 @calls(ptr %callee, ptr %p)
  ret i32 %result
}

; The blocks are out of order, so that most kinds of record hold a value that is not yet defined.
define i32 @forwards(ptr %p, i32 %n) {
entry:
  br label %head
body:
  %next = add i32 %count, 1
  %wide = zext i32 %count to i64
  %slot = getelementptr i32, ptr %cursor, i32 %count
  %value = load i32, ptr %cursor, align 4
  store i32 %count, ptr %cursor, align 4
  %same = icmp eq i32 %count, %value
  %pick = select i1 %more, i32 %count, i32 %value
  %printed = call i32 (ptr, ...) @printf(ptr %cursor, i32 %count)
  br i1 %more, label %head, label %exit, !unpredictable !2
exit:
  ret i32 %count
head:
  %count = phi i32 [ 0, %entry ], [ %next, %body ]
  %cursor = phi ptr [ %p, %entry ], [ %slot, %body ]
  %scale = phi fast float [ 1.0, %entry ], [ %scale, %body ]
  %more = icmp slt i32 %count, %n
  br i1 %more, label %body, label %exit, !prof !3
}

define i32 @dispatch(i8 %selector, ptr %target) {
entry:
  switch i8 %selector, label %jump [ i8 -1, label %first
                                     i8 7, label %second
                                     i8 9, label %first ], !prof !5
jump:
  indirectbr ptr %target, [label %first, label %second]
first:
  ret i32 1
second:
  ret i32 2
}

!llvm.module.flags = !{!0}
!llvm.ident = !{!1}

!0 = !{i32 7, !"PIC Level", i32 2}
!1 = !{!"a producer"}
!2 = !{}
!3 = !{!"branch_weights", i32 2000, i32 1}
!4 = !{i32 1}
!5 = !{!"branch_weights", i32 1, i32 20, i32 300, i32 4000000000}
