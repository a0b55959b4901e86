// The layout in which a CPU's register tiles read their columns.
#ifndef KILN_LIB_TRANSFORMS_PANELS_H
#define KILN_LIB_TRANSFORMS_PANELS_H

#include "Views.h"

namespace kiln {

/// `factor`, stored as [batch, panel, depth, width]. `groups` are its batch,
/// free and contracting axes.
inline Value packPanels(ViewBuilder &b, Value factor, ArrayRef<Axes> groups,
                        int width) {
  Value x = b.flatten(factor, groups);
  Shape shape = shapeOf(x);
  Expr panels = ceilDiv(shape[1], width);
  x = b.reshape(b.padTo(x, 1, panels * width),
                {shape[0], panels, width, shape[2]});
  x = b.transpose(MaterializeOp::create(b, b.transpose(x, {0, 1, 3, 2})),
                  {0, 1, 3, 2});
  x = b.cutTo(b.reshape(x, {shape[0], panels * width, shape[2]}), 1, shape[1]);
  return b.unflatten(x, groups, shapeOf(factor));
}

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_PANELS_H
