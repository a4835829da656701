; -O2 -mcpu=gfx90a
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define void @f3(ptr %in, ptr %out) nounwind {
entry:
  %v862 = load <17 x i64>, ptr %in, align 1
  %v908 = icmp slt <17 x i64> %v862, splat (i64 0)
  %v912 = load <17 x i64>, ptr %out, align 64
  %v917 = icmp ugt <17 x i64> %v912, zeroinitializer
  %v918 = select <17 x i1> %v908, <17 x i1> splat (i1 true), <17 x i1> %v917
  %v919 = zext <17 x i1> %v918 to <17 x i24>
  %v922 = load i16, ptr %in, align 4
  %v926 = icmp eq i16 %v922, 3
  br i1 %v926, label %block923, label %block920
block923:
  call void @llvm.trap()
  unreachable
block920:
  store <17 x i24> %v919, ptr %out, align 32
  ret void
}

declare void @llvm.trap()
