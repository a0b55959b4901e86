// One reader for each format. Each leaves the program in the builder.
#ifndef KILN_LIB_FRONTEND_READERS_H
#define KILN_LIB_FRONTEND_READERS_H

#include "Builder.h"

namespace kiln {

void readText(const SourceFile &file, Builder &builder);
void readMLIR(const SourceFile &file, Builder &builder);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_READERS_H
