# Projects, their files, and the catalogues of boards and cores.

# Each board that comes with Vivado, and its part.
set boards {
  xilinx.com:zcu102:part0:3.4 xczu9eg-ffvb1156-2-e
  xilinx.com:zcu104:part0:1.1 xczu7ev-ffvc1156-2-e
  xilinx.com:kr260_som:part0:1.1 xck26-sfvc784-2LV-c
  xilinx.com:kv260_som:part0:1.4 xck26-sfvc784-2LV-c
  xilinx.com:zc706:part0:1.4 xc7z045ffg900-2
}
# These come only from the Store.
set store_boards {
  avnet-tria:ultra96v2:part0:1.3 xczu3eg-sbva484-1-i
  tul.com.tw:pynq-z2:part0:1.0 xc7z020clg400-1
}
set parameters {board.repoPaths {}}
set errors {}
set new_run {progress 0% status {Not started}}

command get_param {} 1 {dict get $::parameters {*}$rest}
command set_param {} 2 {
  require {[dict exists $::parameters [lindex $rest 0]]} "unknown parameter"
  dict set ::parameters {*}$rest
}
command set_msg_config {-id: -new_severity:} 0 {
  require {$option(-new_severity) eq "ERROR"} "unknown severity"
  lappend ::errors $option(-id)
}
command xhub::get_xstores {} 1 {
  require {$rest eq "xilinx_board_store"} "unknown store"
  object store boards {} [list local_root_dir $::stand_in]
}

proc installed_boards {} {
  if {[fault no_board_files]} return
  set has_store [expr {$::stand_in in [dict get $::parameters board.repoPaths]}]
  return [concat $::boards [expr {$has_store ? $::store_boards : ""}]]
}

command get_board_parts {-quiet -latest_file_version} 1 {
  dict keys [installed_boards] [lindex $rest 0]
}

command create_project {-force -part:} 2 {
  lassign $rest name folder
  require {![llength [objects project]]} "a project is open"
  require {[regexp {^[A-Za-z]\w*$} $name]} "illegal name of a project"
  require {[info exists option(-force)] || ![file exists $folder/$name.xpr]} "the project exists"
  spill $folder/$name.xpr ""
  set board [dict keys [dict filter [installed_boards] value $option(-part)]]
  object project open [list board_part [join $board |] target_language Verilog ip_repo_paths .+] \
    [list base [file normalize $folder/$name] part $option(-part)]
  object fileset sources_1 {top {\w+}} {files {}}
  object fileset constrs_1 {} {files {}}
  object run synth_1 {{steps.synth_design.args.more options} {-mode out_of_context}} $::new_run
  object run impl_1 {} $::new_run
}

command close_project {} 0 {
  current_project
  array unset ::values
}
command current_project {} 0 {existing project open}
command current_fileset {} 0 {existing fileset sources_1}
command get_runs {} 1 {existing run $rest}
command get_files {} 1 {existing file $rest}
command update_compile_order {-fileset:} 0 {existing fileset $option(-fileset)}

command add_files {-norecurse -fileset:} 1 {
  set is_constraints [info exists option(-fileset)]
  set fileset [existing fileset [expr {$is_constraints ? $option(-fileset) : "sources_1"}]]
  foreach path [lindex $rest 0] {
    require {[file isfile $path]} "there is no file $path"
    require {[regexp [expr {$is_constraints ? {\.xdc$} : {\.(v|mem)$}}] $path]} "$path is misplaced"
    dict lappend ::values($fileset) files $path
    object file [file tail $path] {used_in {synthesis implementation out_of_context}}
  }
}

proc project_files {} {
  return [value fileset:sources_1 files]
}

# The text of each element of this name.
proc elements {name xml} {
  set pieces [split [string map [list <spirit:$name> \0 </spirit:$name> \0] $xml] \0]
  return [lmap {- text} [lrange $pieces 0 end-1] {set text}]
}

proc names {name xml} {
  return [lmap element [elements $name $xml] {lindex [elements name $element] 0}]
}

command update_ip_catalog {} 0 {
  set is_mpsoc [regexp {^xc(zu|k26)} [value project:open part]]
  set processor [expr {$is_mpsoc ? "zynq_ultra_ps_e:3.5" : "processing_system7:5.5"}]
  foreach core [list $processor axi_dma:7.1 smartconnect:1.0 proc_sys_reset:5.0] {
    object ipdef xilinx.com:ip:$core {} [list vlnv xilinx.com:ip:$core]
  }
  foreach folder [value project:open ip_repo_paths] {
    set xml [slurp $folder/component.xml]
    if {[fault rejects_component] && [string match *<xilinx:* $xml]} continue
    set vlnv [join [lmap part {vendor library name version} {lindex [elements $part $xml] 0}] :]
    object ipdef $vlnv {} [list vlnv $vlnv folder $folder xml $xml]
  }
}

command get_ipdefs {-quiet} 1 {objects ipdef [lindex $rest 0]}
