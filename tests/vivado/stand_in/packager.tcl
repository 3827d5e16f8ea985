# The ipx:: commands. What they save has just the elements that the stand-in and the tests read.

proc core_of {object} {
  require {$object eq [existing core open]} "$object is no core"
}

command ipx::package_project {-root_dir: -vendor: -library: -taxonomy:} 0 {
  set root $option(-root_dir)
  set top [value fileset:sources_1 top]
  hierarchy [project_files] $top
  object core open {
    name {\w+} version {\d+\.\d+} display_name .+ description .+ core_revision {[1-9]\d*}
    auto_family_support_level level_[012]
  } [list root $root vendor $option(-vendor) library $option(-library) \
    ports [ports [module_text [project_files] $top]]]
  foreach group {xilinx_anylanguagesynthesis xilinx_anylanguagebehavioralsimulation} {
    object group $group {}
    foreach path [lsearch -all -inline [project_files] *.v] {
      require {[string first $root/ $path] == 0} "$path is outside the IP"
      object member $group/src/[file tail $path] {}
    }
  }
  # As if inferred from the ports' names.
  object interface s_axi {}
  object map s_axi {}
}

command ipx::current_core {} 0 {existing core open}
command ipx::get_file_groups {-of_objects:} 1 {
  core_of $option(-of_objects)
  existing group $rest
}
command ipx::get_files {-quiet -of_objects:} 1 {
  objects member [value $option(-of_objects) name]/$rest
}
command ipx::add_file {} 2 {
  lassign $rest name group
  require {[file isfile [value core:open root]/$name]} "the IP has no $name"
  object member [value $group name]/$name {type mem}
}

command ipx::remove_all_bus_interface {} 1 {
  core_of $rest
  array unset ::values interface:*
}
command ipx::get_memory_maps {-quiet -of_objects:} 0 {
  core_of $option(-of_objects)
  objects map
}
command ipx::remove_memory_map {} 2 {
  core_of [lindex $rest 1]
  unset ::values([existing map [lindex $rest 0]])
}
command ipx::get_bus_interfaces {-of_objects:} 1 {
  core_of $option(-of_objects)
  existing interface $rest
}

# A command that adds a new object of `kind` to one of kind `parent`.
proc adder {name kind parent rules} {
  command ipx::$name {} 2 [format {
    lassign $rest name owner
    lassign %s kind parent rules
    require {[string match $parent:* $owner] && [info exists ::values($owner)]} "$owner is no $parent"
    if {$parent ne "core"} {
      set name [value $owner name]/$name
    }
    require {![llength [objects $kind $name]]} "$name exists"
    object $kind $name $rules
  } [list [list $kind $parent $rules]]]
}

set buses {xilinx\.com:(interface:axi(s|mm)|signal:(clock|reset))}
adder add_bus_interface interface core [list abstraction_type_vlnv ${buses}_rtl:1\\.0 \
  bus_type_vlnv $buses:1\\.0 interface_mode master|slave slave_memory_map_ref {\w+}]
adder add_port_map port interface {physical_name {\w+}}
adder add_bus_parameter parameter interface {value .+}
adder add_memory_map map core {}
adder add_address_block block map {range {\d+} width 32 usage register}
adder add_register register block {address_offset {\d+} size 32 access read-(only|write) description .+}
adder add_field field register {bit_offset {\d+} bit_width 1 access read-(only|write) description .+}

command ipx::create_xgui_files {} 1 {core_of $rest}
command ipx::update_checksums {} 1 {core_of $rest}

command ipx::check_integrity {} 1 {
  core_of $rest
  set mapped [lmap port [objects port] {value $port physical_name}]
  require {[lsort $mapped] eq [lsort [value core:open ports]]} "the interfaces miss or invent a port"
  existing map [value interface:s_axi slave_memory_map_ref]
}

proc tag {name args} {
  return "<spirit:$name>[join $args ""]</spirit:$name>"
}

proc named_tag {name object args} {
  return [tag $name [tag name [file tail [value $object name]]] {*}$args]
}

command ipx::save_core {} 1 {
  core_of $rest
  set xml [lmap part {vendor library name version} {tag $part [value core:open $part]}]
  foreach interface [objects interface] {
    set name [value $interface name]
    set bus [lindex [split [value $interface bus_type_vlnv] :] 2]
    set values [lmap parameter [objects parameter $name/*] {
      set id [string toupper [string map {/ .} [value $parameter name]]]
      string cat "<spirit:value spirit:id=\"BUSIFPARAM_VALUE.$id\">[value $parameter value]</spirit:value>"
    }]
    lappend xml [named_tag busInterface $interface "<spirit:busType spirit:name=\"$bus\"/>" \
      "<spirit:[value $interface interface_mode]/>" {*}$values]
  }
  lappend xml [named_tag memoryMap [objects map] [named_tag addressBlock [objects block]]]
  foreach group [objects group] {
    set files [lmap file [objects member [value $group name]/*] {
      tag file [tag name src/[file tail [value $file name]]]
    }]
    lappend xml [named_tag fileSet $group {*}$files]
  }
  spill [value core:open root]/component.xml [join $xml \n]
}
