#include "common/text/libxml_api.h"

/* The soname must match the headers, whose struct layouts changed in libxml2 2.14. */
#if LIBXML_VERSION >= 21400
LIBRARY_DEFINE_SHARED(libxml, "libxml2.so.16", "libxml2-16", LIBXML_FUNCTIONS);
#else
LIBRARY_DEFINE_SHARED(libxml, "libxml2.so.2", "libxml2", LIBXML_FUNCTIONS);
#endif
