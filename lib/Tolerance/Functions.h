// The rules of the elementary functions.
#ifndef KILN_LIB_TOLERANCE_FUNCTIONS_H
#define KILN_LIB_TOLERANCE_FUNCTIONS_H

#include "Rules.h"

namespace kiln::tolerance {

Rule ruleFor(SqrtOp), ruleFor(RsqrtOp), ruleFor(PowOp), ruleFor(HypotOp);
Rule ruleFor(ExpOp), ruleFor(Expm1Op), ruleFor(ErfOp);
Rule ruleFor(LogOp), ruleFor(Log1pOp), ruleFor(XlogyOp);
Rule ruleFor(SinOp), ruleFor(CosOp), ruleFor(TanOp);
Rule ruleFor(AsinOp), ruleFor(AcosOp), ruleFor(AtanOp), ruleFor(Atan2Op);
Rule ruleFor(SinhOp), ruleFor(CoshOp), ruleFor(TanhOp);
Rule ruleFor(AsinhOp), ruleFor(AcoshOp), ruleFor(AtanhOp);

} // namespace kiln::tolerance

#endif // KILN_LIB_TOLERANCE_FUNCTIONS_H
