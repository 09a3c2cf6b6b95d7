"""The table of export targets, by the name that `export --to` takes."""

from treerules.exporters import tables
from treerules.exporters.code import java, javascript, python
from treerules.exporters.decision_tables import dmn, workbook
from treerules.exporters.pictures import formats as pictures
from treerules.exporters.sql import exporter as sql

EXPORTERS = {
    "python": python.PYTHON,
    "javascript": javascript.JAVASCRIPT,
    "java": java.JAVA,
    "sql": sql.SQL,
    "csv": tables.CSV,
    "markdown": tables.MARKDOWN,
    "json": tables.JSON,
    "xlsx": workbook.XLSX,
    "dmn": dmn.DMN,
    "svg": pictures.SVG,
    "dot": pictures.DOT,
    "png": pictures.PNG,
    "tree": pictures.TEXT,
}
