"""Decision tables as rules, from a workbook or from DMN."""
