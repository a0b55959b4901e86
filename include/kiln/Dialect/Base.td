#ifndef KILN_DIALECT_BASE_TD
#define KILN_DIALECT_BASE_TD

include "mlir/IR/OpBase.td"

def Kiln_Dialect : Dialect {
  let name = "kiln";
  let cppNamespace = "::kiln";
  let summary = "Tensor programs, and the blueprints that they fuse into";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  // The front ends handle every op alike, through its attribute dictionary.
  let usePropertiesForAttributes = 0;
  let extraClassDeclaration = [{
  private:
    void addTypesAndAttributes();
    void addProgramOps();
    void addElementwiseOps();
    void addViewOps();
    void addReductionOps();
    void addSequenceOps();
  }];
}

#endif // KILN_DIALECT_BASE_TD
