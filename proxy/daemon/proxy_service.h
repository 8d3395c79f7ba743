/* proxy/daemon/proxy_service.h: the operations of fedmine.wsdl. */
#pragma once

#include "common/daemon/daemon.h"

extern const Daemon proxy_daemon;
