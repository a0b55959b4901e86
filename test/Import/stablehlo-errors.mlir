// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: not kiln compile missing.mlir -o out 2> errors
// RUN: not kiln compile type.mlir -o out 2>> errors
// RUN: not kiln compile open.mlir -o out 2>> errors
// RUN: not kiln compile wrong.mlir -o out 2>> errors
// RUN: not kiln compile syntax.mlir -o out 2>> errors
// RUN: not kiln compile recursive.mlir -o out 2>> errors
// RUN: not kiln compile comparator.mlir -o out 2>> errors
// RUN: not kiln compile nameless.mlir -o out 2>> errors
// RUN: FileCheck %s < errors

// CHECK:      missing.mlir:1:1: error: these ops are not supported:
// CHECK-NEXT:   'chlo.bessel_i1e', at line 2 and 1 more
// CHECK-NEXT:   'lapack_spotrf', at line 4
// CHECK: type.mlir:1:1: error: the type f8E5M2 is not supported
// CHECK: open.mlir:1:1: error: the model leaves sizes open; give each a value or bounds, as in --dim 'arg0_1=1..64'
// CHECK: wrong.mlir:2:8: error: the text says tensor<2x3xf32> for a value that is f32[3, 2]
// CHECK: syntax.mlir:2:{{[0-9]+}}: error: expected ':'
// CHECK: recursive.mlir:2:8: error: functions and regions are nested more than 100 deep
// CHECK: comparator.mlir:2:8: error: Sort: a comparator that does not compare keys in turn is not supported
// CHECK: nameless.mlir:1:1: error: the module does not define the function 'main'

//--- missing.mlir
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = chlo.bessel_i1e %x : tensor<f32> -> tensor<f32>
  %1 = chlo.bessel_i1e %0 : tensor<f32> -> tensor<f32>
  %2 = stablehlo.custom_call @lapack_spotrf(%1) : (tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
}
//--- type.mlir
func.func @main(%x: tensor<f8E5M2>) -> tensor<f8E5M2> {
  return %x : tensor<f8E5M2>
}
//--- open.mlir
func.func @main(%x: tensor<2x?xf32>) -> tensor<2x?xf32> {
  return %x : tensor<2x?xf32>
}
//--- wrong.mlir
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32> loc("model.py":7:1)
  return %0 : tensor<2x3xf32>
}
//--- syntax.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<2xf32> {
  %0 = stablehlo.slice %x [0, 2] : (tensor<4xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
//--- recursive.mlir
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @main(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
//--- comparator.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "stablehlo.sort"(%x) <{dimension = 0 : i64}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.abs %a : tensor<f32>
    %2 = stablehlo.compare LT, %1, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %2 : tensor<i1>
  }) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
//--- nameless.mlir
func.func @other() {
  return
}
