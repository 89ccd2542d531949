"""ResultData in, text out: tables, stored files, data frames and the report. Nothing here plays an episode."""
