# As much of the design's Verilog as its layout gives away.

proc module_text {files module} {
  set path [lsearch -inline $files */$module.v]
  require {$path ne ""} "module $module is in no file of the project"
  return [slurp $path]
}

# Each instance's name, and its module, if that is one of the example's own.
proc instances {text} {
  set found {}
  foreach statement [split [regsub -all -line {//.*|^.*begin.*} $text {}] {;}] {
    if {[regexp -line {^ +(strokes\w*)} $statement - module]
        && [regexp {(\w+) \(\s*\.} $statement - name]} {
      dict set found $name $module
    }
  }
  return $found
}

# Each instance's path under a module, and its module. Generate loops are left out of the paths.
proc hierarchy {files module {prefix ""}} {
  set found {}
  dict for {name child} [instances [module_text $files $module]] {
    set found [dict merge $found [list $prefix$name $child] [hierarchy $files $child $prefix$name/]]
  }
  return $found
}

proc ports {text} {
  set pattern {(?n)^ *(?:input|output) +(?:wire|reg)? *(?:\[[^]]*\])? *(\w+)}
  return [lmap {- name} [regexp -all -inline $pattern $text] {set name}]
}

# The memory files that are named in full, and are not among the files.
proc lost_memories {files} {
  set lost {}
  foreach path [lsearch -all -inline $files *.v] {
    foreach {- name} [regexp -all -inline {"([a-z]\w+\.mem)"} [slurp $path]] {
      if {[lsearch $files */$name] < 0} {
        lappend lost $name
      }
    }
  }
  return $lost
}
