; -O0 -mcpu=gfx90a
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define void @f0(ptr %in, ptr %out) nounwind {
entry:
  br label %block64
block64:
  %control65 = phi i32 [ 1, %entry ]
  %v70 = sext i32 %control65 to i128
  %v71 = bitcast i128 %v70 to <2 x double>
  %pinned181 = fcmp uno <2 x double> %v71, %v71
  %pinned182 = select <2 x i1> %pinned181, <2 x double> splat (double 0x7FF8000000000000), <2 x double> %v71
  %v184 = bitcast <2 x double> %pinned182 to <2 x i64>
  store <2 x i64> %v184, ptr %out, align 16
  ret void
}
