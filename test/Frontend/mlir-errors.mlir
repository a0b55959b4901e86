// Mistakes in a program that is written in the dialect.
// RUN: not kiln-opt --split-input-file --emit=kiln %s 2>&1 | FileCheck %s --implicit-check-not=error: --implicit-check-not=note:

kiln.program <[]> {
  %0 = kiln.nothing
}
// CHECK: :[[@LINE-2]]:8: error: custom op 'kiln.nothing' is unknown
// -----
module {}
// CHECK: :1:1: error: expected one kiln.program, alone or in a module
// -----
[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[
// CHECK: :[[@LINE-1]]:101: error: the text is nested more than 100 deep
// -----
kiln.program <[]> {
  %0 = kiln.input "x" : !kiln.tensor<f32[]>
  %1 = kiln.materialize %0 : (!kiln.tensor<f32[]>) -> !kiln.tensor<f32[]>
  kiln.output "y" = %1 : !kiln.tensor<f32[]>
}
// CHECK: :[[@LINE-3]]:8: error: only the compiler makes kiln.materialize; give the program before fusion
