"""A network as the parallel circuit: comparators, tables, compressor trees and a tournament."""
