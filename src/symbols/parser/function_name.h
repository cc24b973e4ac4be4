/* SPDX-License-Identifier: MIT */
/* Turns a linker's symbol into the name that the programmer wrote. It keeps no state. */
#pragma once

/*
 * "shop::Cart::add" for "_ZN4shop4Cart3addEi", and "parse" for "parse.part.0" or "parse@@V2". C++
 * and Rust are demangled by libiberty, without parameters or hashes. The result is for g_free(),
 * and shorter than PARSER_NAME_LIMIT.
 */
char *function_name_from_symbol(const char *symbol);
