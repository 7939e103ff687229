"""Everything that leaklint shows. Views render a `Report`, and compute nothing of their own."""
