# Runs, and the reports of a routed design.

command launch_runs {-jobs: -to_step:} 1 {
  require {[string is integer -strict $option(-jobs)]} "-jobs needs a number"
  set step [expr {[info exists option(-to_step)] ? $option(-to_step) : "route_design"}]
  require {$step in {route_design write_bitstream}} "unknown step"
  dict set ::values([existing run $rest]) step $step
}

command wait_on_run {} 1 {
  set runs [value project:open base].runs
  set step [value run:$rest step]
  lassign [expr {$rest eq "synth_1" ? [synthesise] : [implement $runs $step]}] run message
  spill $runs/$run/runme.log $message
  if {[string match ERROR:* $message] || [fault killed]} {
    dict set ::values(run:$rest) status "$step ERROR"
    require {[fault old_release]} "'wait_on_runs' failed due to earlier errors"
  } else {
    dict set ::values(run:$rest) progress 100%
  }
}

proc is_out_of_context {} {
  return [dict exists $::values(run:synth_1) {steps.synth_design.args.more options}]
}

# Returns the name of a run, and its log.
proc synthesise {} {
  set top [value fileset:sources_1 top]
  set run synth_1
  if {[llength [objects design]]} {
    require {$top eq [value design:open wrapper]} "the top is not the wrapper"
    set run [value design:open name]_accelerator_0_0_synth_1
    set module [value cell:accelerator_0 core]
    set prefix [value design:open name]_i/accelerator_0/inst/
    set ports {}
  } else {
    set module $top
    set prefix ""
    set ports [ports [module_text [project_files] $top]]
  }
  set ::routed [list part [value project:open part] files [project_files] \
    hierarchy [hierarchy [project_files] $module $prefix] mhz [constrain $ports]]

  set lost [expr {[fault unreadable_memory] ? "weights.mem" : [lost_memories [project_files]]}]
  if {[llength $lost]} {
    require {"Synth 8-4445" in $::errors} "a lost memory file would be only a warning"
    # As if the setting had not reached the run.
    return [list $run "CRITICAL WARNING: \[Synth 8-4445\] could not open \$readmem data file '$lost'"]
  }
  return [list $run "INFO: \[Synth 8-6155\] done synthesizing module '$module'"]
}

# Runs the constraint files as the Tcl that they are, and returns the clock.
proc constrain {ports} {
  set ::ports $ports
  set ::placed {}
  set xdc [interp create -safe]
  foreach name {get_ports create_clock set_false_path set_property} {
    interp alias $xdc $name {} xdc_$name
  }
  interp alias $xdc current_design {} list design
  require {[llength [value fileset:constrs_1 files]]} "there are no constraints"
  foreach path [value fileset:constrs_1 files] {
    $xdc eval [slurp $path]
  }
  require {[is_out_of_context] || [lsort $::placed] eq [lsort $ports]} "a port has no pin"
  require {[info exists ::fabric_mhz]} "there is no clock"
  return $::fabric_mhz
}

command xdc_get_ports {} 1 {
  require {$rest in $::ports} "there is no port $rest"
  return $rest
}
command xdc_create_clock {-name: -period:} 1 {set ::fabric_mhz [expr {1000 / $option(-period)}]}
command xdc_set_false_path {-from: -to:} 0 {}
command xdc_set_property {-dict:} {1 3} {
  if {[info exists option(-dict)]} {
    require {[regexp {^PACKAGE_PIN \w+ IOSTANDARD \w+( PULL(UP|DOWN) true)?$} $option(-dict)]} \
      "unknown properties of a port"
    lappend ::placed $rest
  } else {
    require {$rest eq "BITSTREAM.GENERAL.COMPRESS TRUE design"} "unknown property of the design"
  }
}

proc implement {runs step} {
  require {[value run:synth_1 progress] eq "100%"} "synthesis has not finished"
  if {[fault too_big]} {
    return [list impl_1 "ERROR: \[DRC UTLZ-1\] Resource utilization: LUT as Logic over-utilized in\
      Top Level Design (This design requires more LUT as Logic cells than are available in the\
      target device. This design requires 71984 of such cell types but only 53200 compatible sites\
      are available in the target device.)"]
  }
  if {[fault no_licence]} {
    return [list impl_1 "ERROR: \[Common 17-345\] A valid license was not found for feature\
      'Implementation'"]
  }
  if {$step eq "write_bitstream"} {
    require {![is_out_of_context]} "a module out of context has no bitstream"
    spill $runs/impl_1/[value fileset:sources_1 top].bit bitstream
  }
  return [list impl_1 "route_design completed successfully"]
}

command open_run {} 1 {
  require {$rest eq "impl_1" && [value run:impl_1 progress] eq "100%"} "the run has not finished"
  object routed open {} $::routed
}
command write_checkpoint {-force} 1 {spill [lindex $rest 0] $::values([existing routed open])}
command open_checkpoint {} 1 {object routed open {} [slurp [lindex $rest 0]]}
command close_design {} 0 {unset ::values([existing routed open])}

command get_cells {-quiet -hierarchical -filter:} 0 {
  require {[regexp {^ORIG_REF_NAME == (\w+) \|\| REF_NAME == \1$} $option(-filter) - module]} \
    "unknown filter"
  lmap path [dict keys [dict filter [value routed:open hierarchy] value $module]] {
    object instance $path {}
  }
}

# Fills in the @NAME@s of a file in reports/.
proc report {path name values} {
  require {[file isdirectory [file dirname $path]]} "there is no folder for $path"
  set pairs [concat {*}[lmap {key value} $values {list @$key@ $value}]]
  spill $path [string map $pairs [slurp [file join $::stand_in .. reports $name.rpt]]]
}

command report_utilization {-file: -cells:} 0 {
  set family [switch -regexp [value routed:open part] {
    ^xc7 {list 7_series} ^xcvc {list versal} default {list ultrascale}
  }]
  set is_part [info exists option(-cells)]
  require {!$is_part || [string match instance:* $option(-cells)]} "-cells needs a cell"
  report $option(-file) utilization_$family [list LUTS [expr {$is_part ? 1200 : 5400}]]
}

command report_timing_summary {-file:} 0 {
  set mhz [value routed:open mhz]
  set is_met [expr {![fault slow]}]
  set layer [lindex [dict keys [value routed:open hierarchy] */l3_*] 0]
  report $option(-file) timing [list \
    PERIOD [format %.3f [expr {1000 / $mhz}]] MHZ [format %.3f $mhz] LAYER $layer \
    SLACK [expr {$is_met ? "0.500" : "-0.750"}] MET [expr {$is_met ? "MET" : "VIOLATED"}] \
    VERDICT [expr {$is_met ? "All user specified timing constraints are met." \
                           : "Timing constraints are not met."}]]
}

command report_power {-file:} 0 {
  set matched NA
  if {[info exists ::nets]} {
    set matched "[expr {100 * $::matched / $::nets}]%   ($::matched/$::nets)"
  }
  report $option(-file) power [list MATCHED $matched DYNAMIC [expr {$matched eq "NA" ? 1.85 : 1.75}]]
}

# A net matches if its instance is in the design, and that instance's module has its name.
command read_saif {-strip_path: -out_file:} 1 {
  require {![fault rejects_activity]} "cannot read the file"
  set hierarchy [value routed:open hierarchy]
  lassign {0 0 {}} ::nets ::matched scopes
  foreach line [split [slurp [lindex $rest 0]] \n] {
    if {[regexp {^\s*\((?:INSTANCE (\S+)|NET|SAIFILE)$} $line - name]} {
      require {[regexp {^(\w|\\[].[])*$} $name]} "$name is not escaped"
      lappend scopes [regsub -all {g_\w+\\\[\d+\\\]\\\.} $name {}]
      set path [string trim [join $scopes /] /]
      set path [regsub "^$option(-strip_path)/" $path {}]
      if {$name ne ""} {
        set is_known [dict exists $hierarchy $path]
        set text [expr {$is_known ? [module_text [value routed:open files] [dict get $hierarchy $path]] : ""}]
      }
    } elseif {[string trim $line] eq ")"} {
      set scopes [lrange $scopes 0 end-1]
    } elseif {[regexp {^\s*\((\w+)\S* \(T0 } $line - net]} {
      incr ::nets
      incr ::matched [expr {[string first $net $text] >= 0}]
    }
  }
  require {![llength $scopes] && $::nets} "the file is not whole"
  spill $option(-out_file) ""
}
