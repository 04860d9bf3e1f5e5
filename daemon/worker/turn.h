// One job's turn on the device: load it, step it until it ends or must stop, store it, and report.
#pragma once

#include "daemon/common.h"
#include "kernels/engine.h"

#include <signal.h>

// Set by SIGUSR1: the next batch of steps faults the device, which is how recovery is tested on real hardware.
extern volatile sig_atomic_t fault_wanted;

// Ends the process if the daemon is gone.
void report_send(const Nbody__Report *report);

// Takes an order that has an assignment. False if the device has faulted.
bool turn_take(Device *device, const Nbody__Order *order);
