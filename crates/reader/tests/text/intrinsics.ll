; Each function without parameters gives true.

@table = constant [2 x i32] [i32 0, i32 trunc (i64 sub (i64 ptrtoint (ptr @numbers to i64), i64 ptrtoint (ptr @table to i64)) to i32)]
@numbers = constant [4 x i32] [i32 10, i32 20, i32 30, i32 40], align 16

define i1 @same(<4 x i32> %a, <4 x i32> %b) {
  %equal = icmp eq <4 x i32> %a, %b
  %all = call i1 @llvm.vector.reduce.and(<4 x i1> %equal)
  ret i1 %all
}

define i1 @are(i32 %a, i32 %b, i32 %c, i32 %d, <4 x i32> %expected) {
  %1 = insertelement <4 x i32> poison, i32 %a, i32 0
  %2 = insertelement <4 x i32> %1, i32 %b, i32 1
  %3 = insertelement <4 x i32> %2, i32 %c, i32 2
  %4 = insertelement <4 x i32> %3, i32 %d, i32 3
  %5 = call i1 @same(<4 x i32> %4, <4 x i32> %expected)
  ret i1 %5
}

define i1 @bits() {
  %a = call i32 @llvm.ctlz.i32(i32 0, i1 false)
  %b = call i32 @llvm.fshl.i32(i32 -2147483647, i32 -2147483647, i32 33)
  %c = call i32 @llvm.fshr.i32(i32 1, i32 0, i32 31)
  %d = call i32 @llvm.clmul.i32(i32 -2147483645, i32 7)
  %r = call i1 @are(i32 %a, i32 %b, i32 %c, i32 %d, <4 x i32> <i32 32, i32 3, i32 2, i32 -2147483639>)
  ret i1 %r
}

define i1 @overflow_and_order() {
  %pair = call {i32, i1} @llvm.ssub.with.overflow.i32(i32 -2147483648, i32 1)
  %a = extractvalue {i32, i1} %pair, 0
  %bit = extractvalue {i32, i1} %pair, 1
  %b = zext i1 %bit to i32
  %c = call i32 @llvm.scmp.i32.i8(i8 -1, i8 1)
  %d = call i32 @llvm.abs.i32(i32 -5, i1 true)
  %r = call i1 @are(i32 %a, i32 %b, i32 %c, i32 %d, <4 x i32> <i32 2147483647, i32 1, i32 -1, i32 5>)
  ret i1 %r
}

define i1 @fixed_point() {
  %a = call i32 @llvm.smul.fix.i32(i32 3, i32 -3, i32 1)
  %b = call i32 @llvm.sdiv.fix.i32(i32 -3, i32 4, i32 1)
  %c = call i32 @llvm.umul.fix.i32(i32 -1, i32 -1, i32 32)
  %d = call i32 @llvm.udiv.fix.i32(i32 6, i32 4, i32 1)
  %r = call i1 @are(i32 %a, i32 %b, i32 %c, i32 %d, <4 x i32> <i32 -5, i32 -2, i32 -2, i32 3>)
  ret i1 %r
}

define i1 @saturating_fixed_point() {
  %a = call i32 @llvm.smul.fix.sat.i32(i32 2000000000, i32 -9, i32 2)
  %b = call i32 @llvm.sdiv.fix.sat.i32(i32 -2147483648, i32 -1, i32 31)
  %c = call i32 @llvm.umul.fix.sat.i32(i32 -1, i32 5, i32 2)
  %d = call i32 @llvm.udiv.fix.sat.i32(i32 -2, i32 1, i32 4)
  %r = call i1 @are(i32 %a, i32 %b, i32 %c, i32 %d, <4 x i32> <i32 -2147483648, i32 2147483647, i32 -1, i32 -1>)
  ret i1 %r
}

define i1 @modf() {
  %pair = call {<4 x float>, <4 x float>} @llvm.modf.v4f32(<4 x float> <float 2.5, float -3.0, float 0xFFF0000000000000, float -0.25>)
  %fraction = extractvalue {<4 x float>, <4 x float>} %pair, 0
  %whole = extractvalue {<4 x float>, <4 x float>} %pair, 1
  %a = bitcast <4 x float> %fraction to <4 x i32>
  %b = bitcast <4 x float> %whole to <4 x i32>
  %x = call i1 @same(<4 x i32> %a, <4 x i32> <i32 u0x3F000000, i32 u0x80000000, i32 u0x80000000, i32 u0xBE800000>)
  %y = call i1 @same(<4 x i32> %b, <4 x i32> <i32 u0x40000000, i32 u0xC0400000, i32 u0xFF800000, i32 u0x80000000>)
  %r = and i1 %x, %y
  ret i1 %r
}

define i1 @exponents() {
  %pair = call {double, i32} @llvm.frexp.f64.i32(double 24.0)
  %fraction = extractvalue {double, i32} %pair, 0
  %a = extractvalue {double, i32} %pair, 1
  %scaled = call double @llvm.ldexp.f64.i32(double %fraction, i32 2)
  %b = call i32 @llvm.fptosi.sat.i32.f64(double %scaled)
  %powers = call <2 x double> @llvm.powi.v2f64.i32(<2 x double> <double 2.0, double 3.0>, i32 3)
  %sum = call double @llvm.vector.reduce.fadd.v2f64(double 0.5, <2 x double> %powers)
  %c = call i32 @llvm.lround.i32.f64(double %sum)
  %both = call {double, double} @llvm.sincos.f64(double 0.0)
  %cosine = extractvalue {double, double} %both, 1
  %product = call reassoc double @llvm.vector.reduce.fmul.v2f64(double %cosine, <2 x double> %powers)
  %d = fptosi double %product to i32
  %r = call i1 @are(i32 %a, i32 %b, i32 %c, i32 %d, <4 x i32> <i32 5, i32 3, i32 36, i32 216>)
  ret i1 %r
}

define i1 @constrained() strictfp {
  %a = call double @llvm.experimental.constrained.sitofp.f64.i32(i32 -7, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %b = call double @llvm.experimental.constrained.fsub.f64(double 2.0, double %a, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %c = call double @llvm.experimental.constrained.sqrt.f64(double %b, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %r = call i1 @llvm.experimental.constrained.fcmps.f64(double %c, double 3.0, metadata !"oeq", metadata !"fpexcept.strict")
  ret i1 %r
}

define i1 @subvectors() {
  %part = call <2 x i32> @llvm.vector.extract.v2i32.v4i32(<4 x i32> <i32 1, i32 2, i32 3, i32 4>, i64 2)
  %steps = call <4 x i32> @llvm.stepvector.v4i32()
  %whole = call <4 x i32> @llvm.vector.insert.v4i32.v2i32(<4 x i32> %steps, <2 x i32> %part, i64 2)
  %reversed = call <4 x i32> @llvm.vector.reverse.v4i32(<4 x i32> %whole)
  %r = call i1 @same(<4 x i32> %reversed, <4 x i32> <i32 4, i32 3, i32 1, i32 0>)
  ret i1 %r
}

define i1 @splices() {
  %a = call <4 x i32> @llvm.vector.splice.left.v4i32(<4 x i32> <i32 1, i32 2, i32 3, i32 4>, <4 x i32> splat (i32 5), i32 1)
  %b = call <4 x i32> @llvm.vector.splice.right.v4i32(<4 x i32> <i32 6, i32 7, i32 8, i32 9>, <4 x i32> %a, i32 1)
  %c = call <4 x i32> @llvm.vector.splice.v4i32(<4 x i32> %a, <4 x i32> %b, i32 -1)
  %r = call i1 @same(<4 x i32> %c, <4 x i32> <i32 5, i32 9, i32 2, i32 3>)
  ret i1 %r
}

define i1 @interleaving() {
  %all = call <12 x i32> @llvm.vector.interleave3.v12i32(<4 x i32> <i32 0, i32 1, i32 2, i32 3>, <4 x i32> <i32 4, i32 5, i32 6, i32 7>, <4 x i32> <i32 8, i32 9, i32 10, i32 11>)
  %halves = call {<6 x i32>, <6 x i32>} @llvm.vector.deinterleave2.v12i32(<12 x i32> %all)
  %odd = extractvalue {<6 x i32>, <6 x i32>} %halves, 1
  %some = shufflevector <6 x i32> %odd, <6 x i32> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 5>
  %r = call i1 @same(<4 x i32> %some, <4 x i32> <i32 4, i32 1, i32 9, i32 11>)
  ret i1 %r
}

define i1 @lane_masks() {
  %mask = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i8(i8 253, i8 255)
  %bits = bitcast <4 x i1> %mask to i4
  %a = zext i4 %bits to i32
  %b = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> <i1 0, i1 0, i1 1, i1 1>, i1 false)
  %c = call i32 @llvm.experimental.vector.extract.last.active.v4i32(<4 x i32> <i32 5, i32 6, i32 7, i32 8>, <4 x i1> %mask, i32 9)
  %sums = call <2 x i32> @llvm.vector.partial.reduce.add(<2 x i32> <i32 1, i32 2>, <4 x i32> <i32 10, i32 20, i32 30, i32 40>)
  %d = call i32 @llvm.vector.reduce.add.v2i32(<2 x i32> %sums)
  %r = call i1 @are(i32 %a, i32 %b, i32 %c, i32 %d, <4 x i32> <i32 3, i32 2, i32 6, i32 103>)
  ret i1 %r
}

define i1 @compress() {
  %packed = call <4 x i32> @llvm.experimental.vector.compress(<4 x i32> <i32 1, i32 2, i32 3, i32 4>, <4 x i1> <i1 0, i1 1, i1 0, i1 1>, <4 x i32> <i32 5, i32 6, i32 7, i32 8>)
  %r = call i1 @same(<4 x i32> %packed, <4 x i32> <i32 2, i32 4, i32 7, i32 8>)
  ret i1 %r
}

define i1 @masked_memory_in_both_forms() {
  %slot = alloca <4 x i32>
  %a = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr align 16 @numbers, <4 x i1> <i1 1, i1 0, i1 1, i1 1>, <4 x i32> splat (i32 7))
  store <4 x i32> zeroinitializer, ptr %slot
  call void @llvm.masked.store.v4i32.p0(<4 x i32> %a, ptr %slot, i32 4, <4 x i1> <i1 1, i1 1, i1 1, i1 0>)
  %addresses = getelementptr i32, ptr %slot, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %b = call <4 x i32> @llvm.masked.gather.v4i32.v4p0(<4 x ptr> %addresses, i32 4, <4 x i1> splat (i1 true), <4 x i32> poison)
  call void @llvm.masked.scatter.v4i32.v4p0(<4 x i32> %b, <4 x ptr> align 4 %addresses, <4 x i1> splat (i1 true))
  %c = call <4 x i32> @llvm.masked.expandload.v4i32(ptr %slot, <4 x i1> <i1 0, i1 0, i1 1, i1 1>, <4 x i32> %b)
  %r = call i1 @same(<4 x i32> %c, <4 x i32> <i32 0, i32 30, i32 10, i32 7>)
  ret i1 %r
}

define i1 @bulk_memory() {
  %slot = alloca [4 x i32], align 16
  call void @llvm.lifetime.start.p0(i64 16, ptr %slot)
  %source = call ptr @llvm.load.relative.i32(ptr @table, i32 4)
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %slot, ptr %source, i64 16, i1 false)
  %second = getelementptr i32, ptr %slot, i32 1
  call void @llvm.memmove.p0.p0.i32(ptr %second, ptr %slot, i32 8, i1 true)
  %first = call ptr @llvm.ptrmask.p0.i64(ptr %second, i64 -16)
  call void @llvm.memset.inline.p0.i64(ptr %first, i8 1, i64 2, i1 false)
  %all = load <4 x i32>, ptr %slot
  call void @llvm.lifetime.end.p0(ptr %slot)
  %r = call i1 @same(<4 x i32> %all, <4 x i32> <i32 257, i32 10, i32 20, i32 40>)
  ret i1 %r
}

define i1 @hints() {
  call void @llvm.assume(i1 true) ["align"(ptr @numbers, i64 16), "nonnull"(ptr @table)]
  %a = call i32 @llvm.expect.i32(i32 4, i32 1)
  %b = call i32 @llvm.objectsize.i32.p0(ptr null, i1 false, i1 true, i1 false)
  %address = call i1 @llvm.is.constant.p0(ptr @table)
  %c = zext i1 %address to i32
  %number = call i1 @llvm.is.constant.i32(i32 3)
  %d = zext i1 %number to i32
  %r = call i1 @are(i32 %a, i32 %b, i32 %c, i32 %d, <4 x i32> <i32 4, i32 -1, i32 0, i32 1>)
  ret i1 %r
}
