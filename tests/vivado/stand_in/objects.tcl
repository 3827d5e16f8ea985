# Commands with checked arguments, and objects with checked properties.

proc require {condition message} {
  if {![uplevel 1 [list expr $condition]]} {
    error "stand-in: $message"
  }
}

proc slurp {path} {
  set channel [open $path]
  try {return [read $channel]} finally {close $channel}
}

proc spill {path text {access w}} {
  file mkdir [file dirname $path]
  set channel [open $path $access]
  puts $channel $text
  close $channel
}

# Fills the caller's `option`, and returns the other words. A flag that ends in `:` takes a value.
proc options {words flags counts} {
  upvar 1 option option
  set rest {}
  while {[llength $words]} {
    set words [lassign $words word]
    if {"$word:" in $flags} {
      require {[llength $words]} "$word needs a value"
      set words [lassign $words option($word)]
    } elseif {$word in $flags} {
      set option($word) 1
    } else {
      require {![regexp {^-[a-z]} $word]} "unknown option $word"
      lappend rest $word
    }
  }
  require {[llength $rest] in $counts} "wrong number of arguments: $rest"
  return $rest
}

# Defines a command whose body sees `option` and `rest`.
proc command {name flags counts body} {
  proc $name args "
    if {\[info exists ::env(STAND_IN_CALLS)\]} {
      spill \$::env(STAND_IN_CALLS) \[join \[info level 0\]\] a
    }
    set rest \[options \$args [list $flags $counts]\]
    $body"
}

# An object is `kind:name`. `rules` gives each settable property's legal values as an expression.
proc object {kind name rules {values {}}} {
  set ::rules($kind:$name) $rules
  set ::values($kind:$name) [dict merge [list name $name] $values]
  return $kind:$name
}

proc value {object property} {
  require {[info exists ::values($object)]} "there is no object $object"
  set property [string tolower $property]
  require {[dict exists $::values($object) $property]} "$object has no $property"
  return [dict get $::values($object) $property]
}

proc existing {kind name} {
  require {[info exists ::values($kind:$name)]} "there is no $kind $name"
  return $kind:$name
}

proc objects {kind {pattern *}} {
  return [lsort [array names ::values $kind:$pattern]]
}

command get_property {} 2 {
  set values [lmap object [lindex $rest 1] {value $object [lindex $rest 0]}]
  require {[llength $values]} "get_property expects at least one object"
  return [expr {[llength $values] == 1 ? [lindex $values 0] : $values}]
}

command set_property {-dict: -name: -value: -objects:} {0 1 3} {
  set object [lindex $rest end]
  if {[info exists option(-name)]} {
    lassign [list [list $option(-name) $option(-value)] $option(-objects)] pairs object
  } elseif {[info exists option(-dict)]} {
    set pairs $option(-dict)
  } else {
    set pairs [lrange $rest 0 1]
  }
  require {[info exists ::rules($object)]} "there is no object $object"
  dict for {property value} $pairs {
    set property [string tolower $property]
    require {[dict exists $::rules($object) $property]} "$object has no property $property"
    require {[regexp "^([dict get $::rules($object) $property])$" $value]} \
      "$value is no $property of $object"
    dict set ::values($object) $property $value
  }
  if {$object eq "cell:ps"} {
    divide_clock
  }
}
