// Turns the words of the command line into values. A wrong word is a UsageError that says what is right.
#pragma once

#include <string>
#include <vector>

#include "converter/converter.h"

namespace qport {

// "; did you mean '--color'?", or nothing when no known word is close.
std::string suggestion(const std::string& word, const std::vector<std::string>& known);

// The position of the word among the choices, in any letter case.
size_t parse_choice(const std::string& word, const std::vector<std::string>& choices);

double parse_real(const std::string& word, double lowest, double highest);
int parse_integer(const std::string& word, int lowest, int highest);

// "1,2,3", also as Python prints a list: "[1, 2, 3]".
std::vector<std::string> parse_list(const std::string& word);
std::vector<float> parse_reals(const std::string& word);

// "[NAME=]1,3,224,224" or "[NAME=]1x3x224x224".
InputShape parse_input_shape(const std::string& word);

}  // namespace qport
