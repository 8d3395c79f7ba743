#include "common/config/client_settings.h"

const Setting client_settings[] = {
    {"url", SETTING_TEXT, offsetof(ClientSettings, url), SETTING_REQUIRED},
    {"user", SETTING_TEXT, offsetof(ClientSettings, user), SETTING_REQUIRED},
    {"password", SETTING_TEXT, offsetof(ClientSettings, password), SETTING_REQUIRED},
    {"authority", SETTING_PATH, offsetof(ClientSettings, authority), nullptr},
    {"timeout", SETTING_NUMBER, offsetof(ClientSettings, timeout_s), "30"},
    {0},
};

const SectionKind client_sections[] = {{"proxy", false, client_settings}, {0}};
