// Reads one command's words and configuration file with CLI11.
#pragma once

#include "apps/cli/options.h"

namespace qport {

// Takes the words after the command's name.
Invocation parse_command(const Command& command, const std::vector<std::string>& words);

std::string command_help(const Command& command);

}  // namespace qport
