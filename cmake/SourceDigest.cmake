# Writes OUTPUT, which defines source_digest() from the files that the file LIST names.
file(STRINGS ${LIST} sources)
set(hashes "")
foreach(source IN LISTS sources)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(MD5 digest ${hashes})
file(WRITE ${OUTPUT} "#include \"src/core/digest.hpp\"

std::string_view lamina::detail::source_digest() { return \"${digest}\"; }
")
