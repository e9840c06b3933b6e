#pragma once

// Marks what one of vgsafe's libraries offers to another. All else is hidden.
#define VGSAFE_EXPORT __attribute__((visibility("default")))
