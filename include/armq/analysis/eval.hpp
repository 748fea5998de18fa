#pragma once

// `evaluate`, and the three forms of its report.

#include "armq/analysis/eval/evaluation.hpp"
#include "armq/analysis/eval/html_report.hpp"
#include "armq/analysis/eval/reports.hpp"
