# Stands in for Vivado. It knows only what hdlgen's scripts use, in the forms that published scripts
# and AMD's manuals show, and any other command, flag, property or name is an error.
#
# STAND_IN_FAULT lists what is to go wrong, and each call is logged in STAND_IN_CALLS.

namespace eval ipx {}
namespace eval xhub {}

set stand_in [file dirname [file normalize [info script]]]
foreach name {objects verilog project block_design packager implementation} {
  source [file join $stand_in $name.tcl]
}

proc fault {name} {
  return [expr {[info exists ::env(STAND_IN_FAULT)] && $name in $::env(STAND_IN_FAULT)}]
}

if {$argv eq "-version"} {
  puts "vivado v2024.2 (64-bit)\nTool Version Limit: 2024.11"
  exit
}
set split [lsearch [concat $argv -tclargs] -tclargs]
lassign [list [lrange $argv 0 $split-1] [lrange $argv $split+1 end]] own argv
options $own {-mode: -source: -nolog -nojournal -notrace} 0
require {$option(-mode) eq "batch"} "Vivado would wait at its prompt"
if {[catch {source $option(-source)}]} {
  puts $errorInfo
  puts "INFO: \[Common 17-206\] Exiting Vivado"
  exit 1
}
