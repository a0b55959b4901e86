// The machine model that all targets share: numbered workgroups of threads,
// which form subgroups and work on vectors of lanes. Kernels are made of these
// ops and those of the arith, math, scf and vector dialects.
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Machine_Dialect : Dialect {
  let name = "machine";
  let cppNamespace = "::kiln::machine";
  let usePropertiesForAttributes = 0;
}

class Machine_Op<string mnemonic, list<Trait> traits = []>
    : Op<Machine_Dialect, mnemonic, traits> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

class Machine_Query<string mnemonic, Type type, string doc> : Machine_Op<mnemonic, [Pure]> {
  let summary = doc;
  let results = (outs type:$result);
}

def GroupIdOp : Machine_Query<"group_id", I64, "This workgroup's number">;
def ThreadIdOp : Machine_Query<"thread_id", I32,
    "This thread's number in its workgroup; each subgroup has consecutive ones">;
def SubgroupSizeOp : Machine_Query<"subgroup_size", I32, "A power of two">;

def SharedOp : Machine_Op<"shared", [MemoryEffects<[MemAlloc]>]> {
  let summary = "A pointer to the workgroup's own array of `count` elements";
  let description = [{
    It is only ever accessed as `element`s. `offset` is its place, in bytes, in
    the workgroup's shared memory, or on a CPU in the thread's scratch memory.
  }];
  let arguments = (ins TypeAttr:$element, I64Attr:$count, I64Attr:$offset);
  let results = (outs AnyType:$pointer);
}

// `base` is a kernel argument or a `shared`. The element accessed is number
// `offset` + `displacement`: a scalar offset is that of the first of
// consecutive lanes, and a vector has one for each lane. Nothing is accessed in
// the lanes where `mask` is false. Only targets with `maskedAccess` meet masks
// and vectors of offsets. `align` is in bytes.
defvar AccessArguments = (ins AnyType:$base, AnyType:$offset, Optional<AnyType>:$mask,
                              I64Attr:$displacement, I64Attr:$align);

def LoadOp : Machine_Op<"load", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads lanes; those masked off are zero";
  let arguments = AccessArguments;
  let results = (outs AnyType:$result);
}

def StoreOp : Machine_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let description = "With `bypass`, it goes to memory without fetching its cache line.";
  let arguments = !con((ins AnyType:$value), AccessArguments, (ins UnitAttr:$bypass));
}

def BarrierOp : Machine_Op<"barrier"> {
  let summary = "Waits for the whole workgroup, and orders its shared memory accesses";
}

def SubgroupBarrierOp : Machine_Op<"subgroup_barrier"> {
  let summary = "The same for one subgroup; only with cooperative matrices";
}

// A cooperative matrix is spread over a subgroup, whose threads all give these
// ops the same operands. Its type is a tensor's, with its role as the encoding:
// 0 for a left factor, 1 for a right one, and 2 for sums. Splat constants and
// arith's addf and mulf take sums too.
//
// In `base`, a `shared` array of i32, the matrix starts at word `offset`. Its
// rows, or if it is `transposed` its columns, are `pitch` words apart. Both are
// multiples of four.
defvar MatrixArguments = (ins AnyType:$base, I32:$offset, I64Attr:$pitch,
                              UnitAttr:$transposed);

def MatrixLoadOp : Machine_Op<"matrix_load", [MemoryEffects<[MemRead]>]> {
  let arguments = MatrixArguments;
  let results = (outs AnyType:$result);
}

def MatrixStoreOp : Machine_Op<"matrix_store", [MemoryEffects<[MemWrite]>]> {
  let arguments = !con((ins AnyType:$value), MatrixArguments);
}

def MatrixMultiplyAddOp : Machine_Op<"matrix_multiply_add", [Pure]> {
  let arguments = (ins AnyType:$left, AnyType:$right, AnyType:$sums);
  let results = (outs AnyType:$result);
}

def ShuffleXorOp : Machine_Op<"shuffle_xor"> {
  let summary = "The i32 `value` of the thread whose number differs by xor `mask`";
  let arguments = (ins I32:$value, I32Attr:$mask);
  let results = (outs I32:$result);
}

def PrefetchOp : Machine_Op<"prefetch"> {
  let summary = "Hints that the byte at `offset` will be read soon; it need not exist";
  let arguments = (ins AnyType:$base, AnyType:$offset);
}

def EstimateOp : Machine_Op<"estimate", [Pure]> {
  let summary = "The hardware's approximation of a kiln::Estimate; it may flush subnormals";
  let arguments = (ins AnyType:$x, I32Attr:$function);
  let results = (outs AnyType:$result);
}
