//! Design folders, and everything that runs or feeds an outside tool.
