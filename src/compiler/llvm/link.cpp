// A static linker for one object. The image is a global offset table with a slot for each undefined symbol, a stub that
// jumps through each slot, and the sections. LLVM's own linkers write addresses into the code, which could not be
// stored.
#include "src/compiler/llvm/link.hpp"

#include <elf.h>

#include <cstring>
#include <stdexcept>

#include "src/core/fail.hpp"
#include "src/core/rounding.hpp"

namespace lamina::detail::compiler {
namespace {

constexpr std::int64_t slot_bytes = 8, stub_bytes = 16;

template <class T>
std::vector<T> records_at(std::string_view object, std::size_t offset, std::size_t bytes) {
  std::vector<T> records(bytes / sizeof(T));
  std::memcpy(records.data(), object.data() + offset, bytes);
  return records;
}

// Offsets in the image. A symbol that the object defines has no slot.
struct Symbol {
  std::int64_t address = 0, slot = -1;
};

class Image {
 public:
  explicit Image(std::string& bytes) : bytes_(bytes) {}

  std::int64_t append(std::string_view contents, std::size_t alignment) {
    bytes_.resize(round_up(bytes_.size(), std::max<std::size_t>(alignment, 1)));
    return std::ssize(bytes_.append(contents)) - std::ssize(contents);
  }

#ifdef __x86_64__
  // jmp *slot(%rip)
  std::int64_t append_stub(std::int64_t slot) {
    const std::int64_t stub = append({"\xFF\x25\0\0\0\0", 6}, stub_bytes);
    relocate(R_X86_64_GOTPCREL, stub + 2, {.slot = slot}, -4);
    return stub;
  }

  void relocate(std::uint32_t type, std::int64_t place, const Symbol& symbol, std::int64_t addend) {
    switch (type) {
      case R_X86_64_PC32:
      case R_X86_64_PLT32: return set_bits(place, 0, 32, symbol.address + addend - place);
      case R_X86_64_GOTPCREL:
      case R_X86_64_GOTPCRELX:
      case R_X86_64_REX_GOTPCRELX: return set_bits(place, 0, 32, slot_of(symbol) + addend - place);
      default: fail_relocation(type);
    }
  }
#else
  // adrp x16, slot; ldr x16, [x16, slot]; br x16
  std::int64_t append_stub(std::int64_t slot) {
    const std::int64_t stub = append({"\x10\x00\x00\x90\x10\x02\x40\xF9\x00\x02\x1F\xD6", 12}, stub_bytes);
    relocate(R_AARCH64_ADR_GOT_PAGE, stub, {.slot = slot}, 0);
    relocate(R_AARCH64_LD64_GOT_LO12_NC, stub + 4, {.slot = slot}, 0);
    return stub;
  }

  void relocate(std::uint32_t type, std::int64_t place, const Symbol& symbol, std::int64_t addend) {
    const std::int64_t address = symbol.address + addend;
    const auto set_page = [&](std::int64_t target) {
      const std::int64_t pages = (target >> 12) - (place >> 12);
      set_bits(place, 29, 2, pages);
      set_bits(place, 5, 19, pages >> 2);
    };
    const auto set_page_offset = [&](std::int64_t target, int scale) {
      set_bits(place, 10, 12, (target & 0xFFF) >> scale);
    };
    switch (type) {
      case R_AARCH64_PREL32: return set_bits(place, 0, 32, address - place);
      case R_AARCH64_CALL26:
      case R_AARCH64_JUMP26: return set_bits(place, 0, 26, (address - place) >> 2);
      case R_AARCH64_ADR_PREL_PG_HI21: return set_page(address);
      case R_AARCH64_ADR_GOT_PAGE: return set_page(slot_of(symbol));
      case R_AARCH64_LD64_GOT_LO12_NC: return set_page_offset(slot_of(symbol), 3);
      case R_AARCH64_ADD_ABS_LO12_NC:
      case R_AARCH64_LDST8_ABS_LO12_NC: return set_page_offset(address, 0);
      case R_AARCH64_LDST16_ABS_LO12_NC: return set_page_offset(address, 1);
      case R_AARCH64_LDST32_ABS_LO12_NC: return set_page_offset(address, 2);
      case R_AARCH64_LDST64_ABS_LO12_NC: return set_page_offset(address, 3);
      case R_AARCH64_LDST128_ABS_LO12_NC: return set_page_offset(address, 4);
      default: fail_relocation(type);
    }
  }
#endif

 private:
  [[noreturn]] static void fail_relocation(std::uint32_t type) {
    throw std::logic_error(text("lamina: LLVM made a relocation of type {}, which the linker does not know", type));
  }
  static std::int64_t slot_of(const Symbol& symbol) {
    if (symbol.slot < 0) throw std::logic_error("lamina: LLVM made an indirect reference to the code's own symbol");
    return symbol.slot;
  }

  // A field of the 32-bit word at a place.
  void set_bits(std::int64_t place, int first, int count, std::int64_t value) {
    const auto mask = static_cast<std::uint32_t>(((std::uint64_t{1} << count) - 1) << first);
    std::uint32_t word = 0;
    std::memcpy(&word, bytes_.data() + place, sizeof word);
    word = (word & ~mask) | (static_cast<std::uint32_t>(value) << first & mask);
    std::memcpy(bytes_.data() + place, &word, sizeof word);
  }

  std::string& bytes_;
};

}  // namespace

MachineCode link_object(std::string_view object, std::string_view entry, const std::map<std::string, Import>& imports) {
  const Elf64_Ehdr header = records_at<Elf64_Ehdr>(object, 0, sizeof header)[0];
  const auto sections = records_at<Elf64_Shdr>(object, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const Elf64_Shdr& table = *std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  const auto entries = records_at<Elf64_Sym>(object, table.sh_offset, table.sh_size);
  const auto name_of = [&](const Elf64_Sym& each) -> std::string {
    return object.data() + sections[table.sh_link].sh_offset + each.st_name;
  };

  MachineCode code;
  std::vector<Symbol> symbols(entries.size());
  for (std::size_t i = 1; i < entries.size(); ++i) {
    if (entries[i].st_shndx != SHN_UNDEF) continue;
    const std::string name = name_of(entries[i]);
    symbols[i].slot = slot_bytes * std::ssize(code.imports);
    code.imports.push_back(imports.contains(name) ? imports.at(name) : Import{Import::Kind::Library, {}, name});
  }
  code.image.resize(slot_bytes * code.imports.size());
  Image image(code.image);
  for (Symbol& symbol : symbols)
    if (symbol.slot >= 0) symbol.address = image.append_stub(symbol.slot);

  std::map<std::size_t, std::int64_t> starts;
  for (std::size_t i = 0; i < sections.size(); ++i)
    if (sections[i].sh_type == SHT_PROGBITS && (sections[i].sh_flags & SHF_ALLOC) != 0)
      starts[i] = image.append(object.substr(sections[i].sh_offset, sections[i].sh_size), sections[i].sh_addralign);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!starts.contains(entries[i].st_shndx)) continue;
    symbols[i].address = starts[entries[i].st_shndx] + static_cast<std::int64_t>(entries[i].st_value);
    if (name_of(entries[i]) == entry) code.entry = symbols[i].address;
  }

  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA || !starts.contains(section.sh_info)) continue;
    for (const Elf64_Rela& each : records_at<Elf64_Rela>(object, section.sh_offset, section.sh_size))
      image.relocate(ELF64_R_TYPE(each.r_info), starts[section.sh_info] + static_cast<std::int64_t>(each.r_offset),
                     symbols[ELF64_R_SYM(each.r_info)], each.r_addend);
  }
  return code;
}

}  // namespace lamina::detail::compiler
