"""`analyze`: what do these recordings show?"""
