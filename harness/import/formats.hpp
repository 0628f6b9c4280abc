// The readers of each kind of file. All throw BadInput; read_saved's names the file.
#pragma once

#include <map>

#include "harness/import/pickle.hpp"
#include "harness/import/saved.hpp"

namespace recrash {

// Tells the format by the file's contents. Nothing if it is text.
std::optional<Saved> read_saved(const Path& file);

// A zip file's members, in order. Each is read, and checked, when it is called for.
using ZipMembers = std::vector<std::pair<std::string, std::function<Bytes()>>>;
ZipMembers open_zip(const Bytes& file);

// Each of these adds the tensors that it finds to `saved`, and returns the value.
Json read_torch_zip(const ZipMembers& members, Saved& saved);
Json read_torch_legacy(Bytes file, Saved& saved);
Json read_npy(Bytes file, Saved& saved);
Json read_safetensors(Bytes file, Saved& saved);

bool is_torch_legacy(std::string_view file);

// What a persistent id of PyTorch's stands for: a tensor with no shape yet.
using StorageLookup = std::function<SavedTensor(const PickleNode& id)>;
// The same for a storage that was pickled by itself.
SavedTensor read_lone_storage(Bytes file);

// Recognises containers, tensors and arrays by the names that would rebuild them.
Json read_pickled(const Pickle& pickle, const StorageLookup& storages, Saved& saved);

// `type` is as NumPy spells it, such as <f4. An array of text, or one number, becomes a plain value.
Json numpy_value(const std::string& type, const Shape& shape, bool fortran_order, std::function<Bytes()> data,
                 Saved& saved);

}  // namespace recrash
