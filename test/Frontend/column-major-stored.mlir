// Where a pass has removed the transposes, the writers put them back.
// RUN: kiln-opt --emit=kiln %s | FileCheck %s --match-full-lines

// CHECK:      input x: f32[2, 3] column_major
// CHECK-NEXT: v1 = transpose(x, perm=[1, 0])
// CHECK-NEXT: v2 = neg(v1)
// CHECK-NEXT: v3 = transpose(v2, perm=[1, 0])
// CHECK-NEXT: output y = v3 column_major
kiln.program <[]> {
  %0 = kiln.input "x" {column_major} : !kiln.tensor<f32[3, 2]>
  %1 = kiln.neg %0 : (!kiln.tensor<f32[3, 2]>) -> !kiln.tensor<f32[3, 2]>
  kiln.output "y" = %1 {column_major} : !kiln.tensor<f32[3, 2]>
}
