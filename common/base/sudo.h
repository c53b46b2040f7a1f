/* sudo has a PATH of its own, which leaves out a virtual environment and ~/.local/bin. */
#pragma once

/* If a message advises sudo, and sudo would not find this program: what to type. Otherwise NULL. */
char *sudo_advice(const char *message);
