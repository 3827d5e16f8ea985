// Sends the beats of beats.txt, each with its TLAST above it, and prints each beat that comes out
// with the error flag. Both sides pause at random.
module framing;
  parameter BEATS = 1, INPUT_BITS = 8, OUTPUT_BITS = 8;
  reg aclk = 0, aresetn = 0, valid = 0, ready = 0;
  reg [INPUT_BITS:0] beats[BEATS];
  integer sent = 0;
  wire [INPUT_BITS:0] beat = valid ? beats[sent] : 'x;
  wire [OUTPUT_BITS-1:0] result;
  wire taken, offered, last, error;

  model dut (
    .aclk, .aresetn, .s_axis_error(error),
    .s_axis_tdata(beat[INPUT_BITS-1:0]), .s_axis_tlast(beat[INPUT_BITS]),
    .s_axis_tvalid(valid), .s_axis_tready(taken),
    .m_axis_tdata(result), .m_axis_tlast(last), .m_axis_tvalid(offered), .m_axis_tready(ready)
  );

  always #1 aclk = !aclk;
  initial begin
    $readmemh("../beats.txt", beats);
    #8 aresetn = 1;
    #20000 $finish(0);
  end

  always @(posedge aclk) if (aresetn) begin
    if (valid && taken) sent <= sent + 1;
    if (!valid || taken) valid <= sent + valid < BEATS && $random % 3 != 0;
    ready <= $random % 3 != 0;
    if (offered && ready) $display("%0d %0d", $signed(result), error);
  end
endmodule
