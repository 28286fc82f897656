"""One module for each rule: it reads the input folders, calls the library and writes the product."""
