"""The published windows of a beat, in samples."""

P_WINDOW = slice(0, 21)
QRS_WINDOW = slice(25, 41)
ST_WINDOW = slice(37, 45)
T_WINDOW = slice(43, 76)
