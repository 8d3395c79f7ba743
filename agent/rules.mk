# Only the agent references this library, so --as-needed omits it from the other programs.
LIBS += -lnats
