"""Tabular data: text files, workbooks, Parquet files and data frames."""
