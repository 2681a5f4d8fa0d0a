# Doxygen takes a backslash at the end of a code span for an escape.
s/`([^` ]*)\\`/<tt>\1\&zwj;\\\\<\/tt>/
# It cannot place the specialisation of another library's template, and no reader needs one.
/^(class|struct) (std|asio)::/,/^};/ {
  s/^(class|struct) .*/struct detail {/
}
