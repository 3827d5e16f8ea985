# Block designs. Pins and properties have the names that designs exported by Vivado show.

set bit {0|1}
set width {32|64|128|256|512|1024}
set burst {2|4|8|16|32|64|128|256}
set frequency {\d+(\.\d+)?}

# Each core's properties, with their legal values and their values after the boards' presets.
set properties [subst {
  processing_system7 {
    pcw_use_m_axi_gp0 $bit 1  pcw_use_m_axi_gp1 $bit 0  pcw_use_s_axi_hp0 $bit 0
    pcw_en_clk0_port $bit 1  pcw_en_rst0_port $bit 1  pcw_fpga0_peripheral_freqmhz {$frequency} 50
  }
  zynq_ultra_ps_e {
    psu__use__m_axi_gp0 $bit 1  psu__use__m_axi_gp1 $bit 1  psu__use__m_axi_gp2 $bit 0
    psu__use__s_axi_gp2 $bit 0  psu__fpga_pl0_enable $bit 1  psu__override__basic_clock $bit 1
    psu__crl_apb__pl0_ref_ctrl__srcsel IOPLL|RPLL|DPLL IOPLL
    psu__crl_apb__pl0_ref_ctrl__freqmhz {$frequency} 100
  }
  axi_dma {
    c_include_sg $bit 1  c_sg_include_stscntrl_strm $bit 1  c_sg_length_width {\\d+} 14
    c_m_axi_mm2s_data_width $width 32  c_m_axis_mm2s_tdata_width 8|16|$width 32
    c_m_axi_s2mm_data_width $width 32  c_s_axis_s2mm_tdata_width 8|16|$width 32
    c_m_axi_s2mm_data_width.value_src USER {}  c_s_axis_s2mm_tdata_width.value_src USER {}
    c_mm2s_burst_size $burst 16  c_s2mm_burst_size $burst 16
  }
  smartconnect {num_si {\\d} 2  num_mi {\\d} 1}
  proc_sys_reset {}
}]

# Each core's pins, as a condition on its properties, and then roles and names.
set pins {
  processing_system7 {
    pcw_use_m_axi_gp0 {aximm.master M_AXI_GP0 clock.slave M_AXI_GP0_ACLK}
    pcw_use_m_axi_gp1 {aximm.master M_AXI_GP1 clock.slave M_AXI_GP1_ACLK}
    pcw_use_s_axi_hp0 {aximm.slave S_AXI_HP0 clock.slave S_AXI_HP0_ACLK}
    pcw_en_clk0_port {clock.master FCLK_CLK0}
    pcw_en_rst0_port {raw_reset.master FCLK_RESET0_N}
  }
  zynq_ultra_ps_e {
    psu__use__m_axi_gp0 {aximm.master M_AXI_HPM0_FPD clock.slave maxihpm0_fpd_aclk}
    psu__use__m_axi_gp1 {aximm.master M_AXI_HPM1_FPD clock.slave maxihpm1_fpd_aclk}
    psu__use__m_axi_gp2 {aximm.master M_AXI_HPM0_LPD clock.slave maxihpm0_lpd_aclk}
    psu__use__s_axi_gp2 {aximm.slave S_AXI_HP0_FPD clock.slave saxihp0_fpd_aclk}
    psu__fpga_pl0_enable {clock.master pl_clk0}
    {} {raw_reset.master pl_resetn0}
  }
  axi_dma {
    c_include_sg {aximm.master M_AXI_SG clock.slave m_axi_sg_aclk}
    c_sg_include_stscntrl_strm {axis.master M_AXIS_CNTRL axis.slave S_AXIS_STS}
    {} {
      aximm.slave S_AXI_LITE aximm.master M_AXI_MM2S aximm.master M_AXI_S2MM
      axis.master M_AXIS_MM2S axis.slave S_AXIS_S2MM reset.slave axi_resetn
      clock.slave s_axi_lite_aclk clock.slave m_axi_mm2s_aclk clock.slave m_axi_s2mm_aclk
    }
  }
  smartconnect {{} {clock.slave aclk reset.slave aresetn}}
  proc_sys_reset {
    {} {
      clock.slave slowest_sync_clk raw_reset.slave ext_reset_in
      reset.master interconnect_aresetn reset.master peripheral_aresetn
    }
  }
}

proc setting {cell name} {
  return [value cell:$cell config.$name]
}

proc cells {core} {
  return [lmap cell [objects cell] {expr {[value $cell core] eq $core ? [value $cell name] : [continue]}}]
}

proc packaged_xml {cell} {
  return [value [value cell:$cell definition] xml]
}

# Each pin of a cell as it is now set up, and its role.
proc pins_of {cell} {
  set core [value [existing cell $cell] core]
  set found {}
  if {![dict exists $::pins $core]} {
    foreach interface [elements busInterface [packaged_xml $cell]] {
      regexp {spirit:name="(\w+)"} $interface - bus
      regexp {master|slave} $interface mode
      dict set found [lindex [elements name $interface] 0] $bus.$mode
    }
    return $found
  }
  dict for {condition roles} [dict get $::pins $core] {
    if {$condition eq "" || [setting $cell $condition]} {
      set found [dict merge $found [lreverse $roles]]
    }
  }
  if {$core eq "smartconnect"} {
    foreach {count letter role} {num_si S aximm.slave num_mi M aximm.master} {
      for {set index 0} {$index < [setting $cell $count]} {incr index} {
        dict set found ${letter}0${index}_AXI $role
      }
    }
  }
  return $found
}

proc role {path} {
  lassign [split $path /] cell pin
  require {[dict exists [pins_of $cell] $pin]} "there is no pin $path"
  return [dict get [pins_of $cell] $pin]
}

# The nearest whole divisor of the PLL, unless the preset has fixed one.
proc divide_clock {} {
  if {[value cell:ps core] eq "processing_system7"} {
    set ::fabric_mhz [expr {1000.0 / round(1000.0 / [setting ps pcw_fpga0_peripheral_freqmhz])}]
    set actual pcw_act_fpga0_peripheral_freqmhz
  } else {
    set asked [setting ps psu__crl_apb__pl0_ref_ctrl__freqmhz]
    set divisor [expr {[setting ps psu__override__basic_clock] ? 15 : round(1500.0 / $asked)}]
    set ::fabric_mhz [expr {1499.985 / $divisor}]
    set actual psu__crl_apb__pl0_ref_ctrl__act_freqmhz
  }
  dict set ::values(cell:ps) config.$actual [format %.6f $::fabric_mhz]
}

command create_bd_design {} 1 {
  current_project
  object design open {} [list name $rest drivers {} addresses {}]
}

command create_bd_cell {-type: -vlnv:} 1 {
  existing design open
  require {$option(-type) eq "ip"} "unknown type of cell"
  set core [lindex [split $option(-vlnv) :] 2]
  set values [list core $core definition [existing ipdef $option(-vlnv)]]
  set rules {}
  if {[dict exists $::properties $core]} {
    foreach {name rule default} [dict get $::properties $core] {
      dict set rules config.$name $rule
      dict set values config.$name $default
    }
  }
  object cell $rest $rules $values
}

command apply_bd_automation {-rule: -config:} 1 {
  require {$option(-rule) eq "xilinx.com:bd_rule:[value $rest core]"} "the rule is another core's"
  value project:open board_part
  set known {apply_board_preset 1}
  if {[value $rest core] eq "processing_system7"} {
    set known {make_external {FIXED_IO, DDR} apply_board_preset 1 Master Disable Slave Disable}
  }
  require {[list {*}$option(-config)] eq $known} "unknown configuration"
  dict set ::values($rest) preset 1
}

command get_bd_pins {} 1 {
  require {![string match axi* [role $rest]]} "$rest is an interface"
  return $rest
}
command get_bd_intf_pins {} 1 {
  require {[string match axi* [role $rest]]} "$rest is no interface"
  return $rest
}

proc drivers {} {
  return [value design:open drivers]
}

proc join_pins {master slave} {
  set bus [file rootname [role $master]]
  require {[role $master] eq "$bus.master" && [role $slave] eq "$bus.slave"} \
    "$master cannot drive $slave"
  require {![dict exists [drivers] $slave]} "$slave has two drivers"
  dict set ::values(design:open) drivers $slave $master
}

command connect_bd_net {} 2 {join_pins {*}$rest}
command connect_bd_intf_net {} 2 {
  require {[lindex $rest 0] ni [dict values [drivers]]} "an interface has two ends"
  join_pins {*}$rest
}

# The masters that reach an AXI slave, through any SmartConnects.
proc masters {slave} {
  set master [dict get [drivers] $slave]
  set cell [file dirname $master]
  if {$cell ni [cells smartconnect]} {
    return $master
  }
  return [concat {*}[lmap port [dict keys [drivers] $cell/S??_AXI] {masters $port}]]
}

command get_bd_addr_spaces {} 1 {
  require {$rest eq "ps/Data"} "there is no address space $rest"
  return $rest
}

command get_bd_addr_segs {} 1 {
  lassign [split $rest /] cell map block
  set known {S_AXI_LITE Reg}
  if {$cell ni [cells axi_dma]} {
    set known [concat {*}[lmap name {memoryMap addressBlock} {names $name [packaged_xml $cell]}]]
  }
  require {[list $map $block] eq $known} "there is no segment $rest"
  return $rest
}

command assign_bd_address {-offset: -range: -target_address_space: -force} {0 1} {
  if {![llength $rest]} {
    return [dict set ::values(design:open) memory_is_mapped 1]
  }
  require {[string match ps/M_AXI_* [masters [file dirname $rest]]]} "$rest is out of reach"
  set start $option(-offset)
  set end [expr {$start + $option(-range)}]
  set is_7000 [llength [cells processing_system7]]
  lassign [expr {$is_7000 ? "0x40000000 0x80000000" : "0xA0000000 0xB0000000"}] low high
  require {$start >= $low && $end <= $high} "$rest is outside the port's window"
  require {$option(-range) >= 4096 && $start % $option(-range) == 0} "$rest is misaligned"
  dict for {other span} [value design:open addresses] {
    require {$end <= [lindex $span 0] || $start >= [lindex $span 1]} "$rest overlaps $other"
  }
  dict set ::values(design:open) addresses $rest [list $start $end]
}

proc check_dma {dma accelerator} {
  require {[setting $dma c_sg_length_width] == 26} "a batch could not be long"
  foreach {channel stream port} {mm2s m_axis s_axis s2mm s_axis m_axis} {
    set bits [setting $dma c_${stream}_${channel}_tdata_width]
    set memory_bits [setting $dma c_m_axi_${channel}_data_width]
    regexp "[string toupper $port]\\.TDATA_NUM_BYTES\">(\\d+)" [packaged_xml $accelerator] - bytes
    require {$bits == 8 * $bytes} "the widths of $channel differ"
    require {$bits <= $memory_bits} "$channel is wider than its memory port"
    require {[setting $dma c_${channel}_burst_size] * $memory_bits <= 8 * 4096} "a burst is too long"
  }
  set memory [lsearch -inline -regexp [dict keys [drivers]] {^ps/S_AXI_HP0(_FPD)?$}]
  require {[lsort [masters $memory]] eq "$dma/M_AXI_MM2S $dma/M_AXI_S2MM"} "the DMA has no memory"
}

command validate_bd_design {} 0 {
  value cell:ps preset
  foreach cell [objects cell] {
    dict for {pin role} [pins_of [value $cell name]] {
      set path [value $cell name]/$pin
      require {$path in [drivers]} "$path is not connected"
    }
  }
  # The PYNQ driver looks these two up by name.
  check_dma axi_dma_0 accelerator_0
  require {[dict size [value design:open addresses]] == 2} "a slave has no address"
  value design:open memory_is_mapped
  dict set ::values(design:open) is_valid 1
}

command save_bd_design {} 0 {object file [value design:open name].bd {}}

command generate_target {} 2 {
  set name [value design:open name]
  require {$rest eq "all file:$name.bd" && [value design:open is_valid]} "unknown target"
  set folder [expr {[fault old_release] ? "srcs" : "gen"}]
  spill [value project:open base].$folder/sources_1/bd/$name/hw_handoff/$name.hwh handoff

  set definition [value cell:accelerator_0 definition]
  set fileset [lsearch -inline [elements fileSet [value $definition xml]] *anylanguagesynthesis*]
  foreach file [names file $fileset] {
    set path [file join [value $definition folder] $file]
    require {[file isfile $path]} "the IP has no $file"
    dict lappend ::values(fileset:sources_1) files $path
  }
}

command make_wrapper {-files: -top -import} 0 {
  set name [value design:open name]
  require {$option(-files) eq "file:$name.bd" && $option(-top) && $option(-import)} "no wrapper"
  value project:open target_language
  dict set ::values(design:open) wrapper ${name}_wrapper
}
