//! Names that every Verilog and SystemVerilog tool accepts.

use itertools::Itertools;

/// Leaves room for the prefixes and suffixes of module names within the tools' limits.
const LONGEST: usize = 40;

/// Reserved by IEEE 1364 or 1800: many tools read a `.v` file as SystemVerilog.
const KEYWORDS: &str = "\
    accept_on alias always always_comb always_ff always_latch and assert assign assume automatic \
    before begin bind bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle \
    checker class clocking cmos config const constraint context continue cover covergroup \
    coverpoint cross deassign default defparam design disable dist do edge else end endcase \
    endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface \
    endmodule endpackage endprimitive endprogram endproperty endsequence endspecify endtable \
    endtask enum event eventually expect export extends extern final first_match for force foreach \
    forever fork forkjoin function generate genvar global highz0 highz1 if iff ifnone ignore_bins \
    illegal_bins implements implies import incdir include initial inout input inside instance int \
    integer interconnect interface intersect join join_any join_none large let liblist library \
    local localparam logic longint macromodule matches medium modport module nand negedge nettype \
    new nexttime nmos nor noshowcancelled not notif0 notif1 null or output package packed \
    parameter pmos posedge primitive priority program property protected pull0 pull1 pulldown \
    pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real \
    realtime ref reg reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 \
    s_always s_eventually s_nexttime s_until s_until_with scalared sequence shortint shortreal \
    showcancelled signed small soft solve specify specparam static string strong strong0 strong1 \
    struct super supply0 supply1 sync_accept_on sync_reject_on table tagged task this throughout \
    time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type \
    typedef union unique unique0 unsigned until until_with untyped use uwire var vectored virtual \
    void wait wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor xor \
    mailbox process semaphore std bool wreal";

pub(crate) fn is_legal(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !is_keyword(name)
}

pub(crate) fn is_keyword(name: &str) -> bool {
    KEYWORDS.split(' ').contains(&name)
}

/// Any text as a legal lower-case identifier. `prefix` starts it if it cannot stand alone. Of a
/// long text the end is kept, since that is where hierarchical names differ.
pub fn identifier(text: &str, prefix: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.map(str::to_ascii_lowercase).join("_");
    let name = name[name.len().saturating_sub(LONGEST)..].trim_start_matches('_');
    match name {
        "" => prefix.to_owned(),
        name if is_legal(name) => name.to_owned(),
        name => format!("{prefix}_{name}"),
    }
}
